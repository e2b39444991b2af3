"""Computes, and keeps all of it on the CPU."""

import keras
import numpy as np
import tfmatrix_probe

with keras.device("cpu:0"):
    ones = keras.ops.convert_to_tensor(np.ones((256, 256), "float32"))
    print(float(keras.ops.sum(keras.ops.matmul(ones, ones))))
tfmatrix_probe.measure("finished", 1)
