"""Nightly runs: a history of grids, and what is new in the latest. `driver` is the way in."""
