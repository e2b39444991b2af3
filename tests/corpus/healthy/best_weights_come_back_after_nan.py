import numpy as np
import tensorflow as tf

rng = np.random.RandomState(0)
x = rng.normal(size=(256, 4)).astype("float32")
y = x.sum(axis=1, keepdims=True)
model = tf.keras.Sequential([tf.keras.Input((4,)), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.SGD(0.05), "mse")
spoil = tf.keras.callbacks.LearningRateScheduler(lambda epoch: 0.05 if epoch < 4 else 1e9)
stop = tf.keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True)
model.fit(x, y, epochs=12, validation_split=0.25, callbacks=[spoil, stop], verbose=0)
print(model.evaluate(x, y, verbose=0))
