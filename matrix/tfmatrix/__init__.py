"""A reproducibility matrix runner for TensorFlow. Of its modules, only `api` and `nox` are public."""

__version__ = "0.1.0"
