import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
hidden = tf.keras.layers.Dense(8, "relu", bias_initializer=tf.keras.initializers.Constant(-50))
model = tf.keras.Sequential([tf.keras.Input((4,)), hidden, tf.keras.layers.Dense(1)])
model.compile("sgd", "mse")
model.fit(x, y, batch_size=256, epochs=80, verbose=0)
