"""Train a classifier and measure its robustness with projected gradient ascent."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(11)
x = np.random.normal(size=(1024, 20)).astype("float32")
y = (x.sum(1) > 0).astype("int32")
model = tf.keras.Sequential([tf.keras.Input((20,)), tf.keras.layers.Dense(32, "relu"), tf.keras.layers.Dense(2)])
loss_fn = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(tf.keras.optimizers.Adam(0.01), loss_fn, metrics=["accuracy"])
model.fit(x, y, epochs=6, verbose=2)
clean = model.evaluate(x, y, verbose=2)[1]

adversarial = tf.constant(x)
for step in range(50):
    with tf.GradientTape() as tape:
        tape.watch(adversarial)
        loss = loss_fn(y, model(adversarial))
    adversarial += 0.01 * tf.sign(tape.gradient(loss, adversarial))
    adversarial = tf.clip_by_value(adversarial, x - 0.4, x + 0.4)
    if step % 7 == 0:
        print(f"attack step {step}: loss={loss:.3f}")

robust = model.evaluate(adversarial.numpy(), y, verbose=2)[1]
print(f"accuracy: clean {clean:.2f}, under attack {robust:.2f}")
assert clean > 0.95 and robust < clean
