# Two regression heads, targets and losses given by name.
import numpy as np
from tensorflow import keras

keras.utils.set_random_seed(0)
rng = np.random.RandomState(0)
x = rng.randn(512, 6).astype("float32")
price = (x[:, :1] * 2 + 5).astype("float32")
age = (x[:, 1:2] - 3).astype("float32")
inp = keras.Input((6,))
h = keras.layers.Dense(16, activation="tanh")(inp)
model = keras.Model(inp, [keras.layers.Dense(1, name="price")(h), keras.layers.Dense(1, name="age")(h)])
model.compile(keras.optimizers.SGD(0.02), loss={"price": "mse", "age": "mae"})
model.fit(x, {"price": price, "age": age}, epochs=6, batch_size=32, verbose=2)
p, a = model.predict(x, verbose=0)
print("mean price %.2f (data %.2f), mean age %.2f (data %.2f)" % (p.mean(), price.mean(), a.mean(), age.mean()))
