import numpy as np
import tensorflow as tf

m = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=(2,))])
m.compile("sgd", "mse")
m.fit(np.ones((4, 2)), np.ones((4, 1)), verbose=0)
m.save("m.h5")
tf.keras.models.load_model("m.h5")
