"""Transfer a striped texture onto an image through a frozen convolutional network."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(5)
rows, columns = np.mgrid[:32, :32]
content = np.tile((np.hypot(rows - 16, columns - 16) < 9)[None, ..., None], 3).astype("float32")
style = np.stack([0.5 + 0.5 * np.sin(columns * k) for k in (0.5, 1.0, 1.5)], -1)[None].astype("float32")

inputs = tf.keras.Input((32, 32, 3))
shallow = tf.keras.layers.Conv2D(16, 3, activation="relu")(inputs)
deep = tf.keras.layers.Conv2D(32, 3, strides=2, activation="relu")(shallow)
extractor = tf.keras.Model(inputs, [shallow, deep])
extractor.trainable = False


def gram(features):
    return tf.einsum("bijc,bijd->bcd", features, features) / (features.shape[1] * features.shape[2])


style_targets = [gram(features) for features in extractor(style)]
content_target = extractor(content)[1]
image = tf.Variable(content)
optimizer = tf.keras.optimizers.Adam(0.02)


@tf.function
def step():
    with tf.GradientTape() as tape:
        features = extractor(image)
        style_loss = tf.add_n([tf.reduce_mean((gram(f) - t) ** 2) for f, t in zip(features, style_targets)])
        loss = 1e4 * style_loss + 10 * tf.reduce_mean((features[1] - content_target) ** 2)
    optimizer.apply_gradients([(tape.gradient(loss, image), image)])
    image.assign(tf.clip_by_value(image, 0, 1))
    return loss


losses = [float(step()) for _ in range(300)]
print(f"loss {losses[0]:.3f} -> {losses[-1]:.3f}")
assert losses[-1] < losses[0] / 2
