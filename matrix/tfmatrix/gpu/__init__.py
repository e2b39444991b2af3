"""CUDA compatibility, and the host's cards."""
