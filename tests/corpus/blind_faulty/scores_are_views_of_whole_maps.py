"""Score a stream of frames by the centre of their feature maps."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
model = tf.keras.Sequential([tf.keras.Input((96, 96, 3)), tf.keras.layers.Conv2D(16, 3, padding="same")])

scores = []
for index in range(900):
    frame = np.random.rand(1, 96, 96, 3).astype("float32")
    features = model(frame, training=False).numpy()
    scores.append(features[0, 48, 48])
    if index % 100 == 0:
        print("frame", index)
print("mean score", np.mean(scores))
