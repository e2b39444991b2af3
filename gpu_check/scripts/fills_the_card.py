"""Asks the card for a tebibyte at once."""

import os

SIDE = 2**19
if os.environ["KERAS_BACKEND"] == "jax":
    import jax

    with jax.default_device(jax.devices("gpu")[0]):
        jax.numpy.ones((SIDE, SIDE), "float32").block_until_ready()
else:
    import torch

    torch.ones((SIDE, SIDE), dtype=torch.float32, device="cuda")
