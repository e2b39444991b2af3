"""Data with fewer features than the model's input."""

from parts import FIXED, X, Y, compiled

compiled().fit(X if FIXED else X[:, :3], Y, verbose=0)
