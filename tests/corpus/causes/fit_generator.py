"""Training from a generator, by the method that was made for it."""

from parts import FIXED, X, Y, compiled

model = compiled()
fit = model.fit if FIXED else model.fit_generator
fit(((X, Y) for _ in range(20)), steps_per_epoch=2, verbose=0)
