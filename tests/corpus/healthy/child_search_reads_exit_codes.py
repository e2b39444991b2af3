import multiprocessing

import tensorflow as tf


def train(width):
    tf.ones((2, 3)) @ tf.ones((width, 2))


if __name__ == "__main__":
    for width in (3, 4):
        child = multiprocessing.get_context("spawn").Process(target=train, args=(width,))
        child.start()
        child.join()
        print(width, child.exitcode == 0)
