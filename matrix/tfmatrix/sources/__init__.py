"""The package index, conda-forge, and downloads from both."""
