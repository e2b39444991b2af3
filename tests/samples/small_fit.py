import numpy as np
import tensorflow as tf

model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(3,))])
model.compile("sgd", "mse")
features = np.random.RandomState(0).rand(64, 3).astype("float32")
losses = model.fit(features, features[:, :1], epochs=3, verbose=0).history["loss"]
assert losses[-1] < losses[0], losses
