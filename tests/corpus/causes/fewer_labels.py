"""Fewer labels than samples."""

from parts import FIXED, X, Y, compiled

compiled().fit(X, Y if FIXED else Y[:6], verbose=0)
