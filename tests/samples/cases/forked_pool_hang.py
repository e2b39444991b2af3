"""The parent uses TensorFlow's thread pool, then forks workers that use it too."""

import multiprocessing

import numpy as np
import tensorflow as tf


def energy(seed):
    block = np.random.RandomState(seed).rand(600, 600).astype("float32")
    return float(tf.reduce_sum(tf.matmul(block, block)))


if __name__ == "__main__":
    print("parent:", energy(0), flush=True)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        print("workers:", pool.map(energy, [1, 2]))
