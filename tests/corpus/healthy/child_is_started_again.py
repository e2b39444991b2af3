import multiprocessing
import os

import tensorflow as tf


def train(width):
    if not os.path.exists("tried"):
        os.mkdir("tried")
        raise OSError("pre-empted")
    print(tf.ones(width))
    os.mkdir("done")


if __name__ == "__main__":
    while not os.path.exists("done"):
        child = multiprocessing.get_context("spawn").Process(target=train, args=(3,))
        child.start()
        child.join()
