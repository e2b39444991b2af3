import ctypes
import multiprocessing

import tensorflow as tf


def train(width):
    tf.ones(width)
    ctypes.string_at(0)


if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=train, args=(3,))
    child.start()
    child.join()
