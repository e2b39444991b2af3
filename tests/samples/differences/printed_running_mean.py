# A hand-written loop with train_on_batch, checked with test_on_batch.
import numpy as np
from tensorflow import keras

rng = np.random.RandomState(1)
x = rng.randn(256, 5).astype("float32")
y = x.dot(rng.randn(5, 1)).astype("float32")
model = keras.Sequential([keras.Input((5,)), keras.layers.Dense(8, activation="tanh"), keras.layers.Dense(1)])
model.set_weights([rng.randn(*w.shape).astype("float32") * 0.3 for w in model.get_weights()])
model.compile(keras.optimizers.SGD(0.05), "mse")
for i in range(60):
    j = i % 8 * 32
    loss = model.train_on_batch(x[j : j + 32], y[j : j + 32])
    if i % 10 == 9:
        print("step %d loss %.5f" % (i + 1, loss))
print("test_on_batch %.5f" % model.test_on_batch(x, y))
print("by hand %.5f" % np.mean((model(x).numpy() - y) ** 2))
