"""Train a residual network on an augmented tf.data pipeline."""

import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers


def augment(image, label):
    return tf.image.random_brightness(tf.image.random_flip_left_right(image), 0.1), label


images = tf.random.uniform((48, 10, 10, 3))
labels = tf.random.uniform((48,), maxval=4, dtype=tf.int32)
dataset = tf.data.Dataset.from_tensor_slices((images, labels)).shuffle(48).map(augment).batch(8)

inputs = keras.Input((10, 10, 3))
x = layers.Conv2D(8, 3, padding="same", activation="swish")(inputs)
for _ in range(2):
    branch = layers.SeparableConv2D(8, 3, padding="same")(x)
    branch = layers.GroupNormalization(groups=2)(branch)
    x = layers.ReLU()(layers.Add()([x, branch]))
model = keras.Model(inputs, layers.Dense(4)(layers.GlobalAveragePooling2D()(x)))
model.compile(
    optimizer=keras.optimizers.SGD(0.03, momentum=0.9, nesterov=True),
    loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    metrics=["accuracy"],
)
model.fit(dataset.prefetch(tf.data.AUTOTUNE), epochs=2, verbose=2)
print("parameters:", model.count_params())
