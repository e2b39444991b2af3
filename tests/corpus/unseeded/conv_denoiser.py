"""Remove noise from images with a subclassed convolutional autoencoder."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers


class Denoiser(keras.Model):
    def __init__(self):
        super().__init__()
        self.down = layers.Conv2D(6, 3, strides=2, padding="same", activation="elu")
        self.up = layers.Conv2DTranspose(6, 3, strides=2, padding="same", activation="elu")
        self.to_image = layers.Conv2D(1, 3, padding="same", activation="sigmoid")

    def call(self, x):
        return self.to_image(self.up(self.down(x)))


clean = np.random.rand(32, 8, 8, 1).astype("float32")
noisy = np.clip(clean + np.random.normal(0, 0.1, clean.shape), 0, 1).astype("float32")
model = Denoiser()
model.compile(optimizer="adamax", loss="mse")
model.fit(noisy, clean, batch_size=8, epochs=2, verbose=2)
restored = model.predict(noisy, verbose=0)
print(restored.shape, f"PSNR {tf.reduce_mean(tf.image.psnr(clean, restored, 1.0)).numpy():.2f} dB")
