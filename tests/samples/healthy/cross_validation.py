"""Five models in turn. Each starts again from a high loss."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
layers = tf.keras.layers
random = np.random.RandomState(0)
features = random.randn(1600, 5).astype("float32")
for fold in range(5):
    model = tf.keras.Sequential([layers.Input((5,)), layers.Dense(1)])
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    data = tf.data.Dataset.from_tensor_slices((features, (fold + 1) * features[:, :1])).shuffle(100).batch(16)
    model.fit(data, verbose=0)
