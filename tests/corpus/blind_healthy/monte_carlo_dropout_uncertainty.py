"""Estimate predictive uncertainty with many dropout passes."""

import keras
import numpy as np

keras.utils.set_random_seed(21)
x = np.random.uniform(-2, 2, (512, 1)).astype("float32")
model = keras.Sequential(
    [keras.Input((1,)), keras.layers.Dense(64, "relu"), keras.layers.Dropout(0.1), keras.layers.Dense(1)]
)
model.compile(keras.optimizers.Adam(0.01), "mse")
model.fit(x, np.sin(x), epochs=10, verbose=2)

grid = np.linspace(-4, 4, 81, dtype="float32")[:, None]
total, squares, passes = np.zeros((81, 1)), np.zeros((81, 1)), 1500
for _ in range(passes):
    draw = model(grid, training=True).numpy()
    total += draw
    squares += draw**2
spread = np.sqrt(squares / passes - (total / passes) ** 2)

for index, point in enumerate(grid):
    estimate = model.predict(point[None], verbose=0)[0, 0]
    if index % 10 == 0:
        print(f"x={point[0]:+.1f}: {estimate:+.3f} +/- {spread[index, 0]:.3f}")
assert spread[0, 0] > spread[40, 0]
