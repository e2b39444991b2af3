"""A reproducibility matrix runner for TensorFlow. The command line is the public surface; these modules are not."""

__version__ = "0.1.0"
