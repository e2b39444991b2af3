# A finite dataset with steps_per_epoch set to its length.
import numpy as np
import tensorflow as tf
from tensorflow import keras

rng = np.random.RandomState(0)
x = rng.randn(320, 4).astype("float32")
y = x.dot(rng.randn(4, 1)).astype("float32")
data = tf.data.Dataset.from_tensor_slices((x, y)).batch(32)
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1, kernel_initializer="zeros")])
model.compile(keras.optimizers.SGD(0.01), "mse")
model.fit(data, epochs=6, steps_per_epoch=len(data), verbose=2)
print("updates", int(model.optimizer.iterations.numpy()))
