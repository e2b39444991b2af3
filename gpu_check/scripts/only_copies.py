"""Copies an array to the card and back."""

import os

import numpy as np
import tfmatrix_probe

ones = np.ones((900, 900), "float32")
if os.environ["KERAS_BACKEND"] == "jax":
    import jax

    returned = np.asarray(jax.device_put(ones, jax.devices("gpu")[0]))
else:
    import torch

    returned = torch.from_numpy(ones).cuda().cpu().numpy()
tfmatrix_probe.measure("finished", returned.sum())
