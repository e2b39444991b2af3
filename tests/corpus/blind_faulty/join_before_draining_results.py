"""Train in a child process and collect its embeddings."""

import multiprocessing as mp

import numpy as np


def work(results):
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    x = np.random.randn(4096, 32).astype("float32")
    model = tf.keras.Sequential([tf.keras.Input((32,)), tf.keras.layers.Dense(32)])
    model.compile("adam", "mse")
    model.fit(x, x, batch_size=256, epochs=2, verbose=2)
    results.put(model.predict(x, batch_size=512, verbose=0))


if __name__ == "__main__":
    context = mp.get_context("spawn")
    results = context.Queue()
    child = context.Process(target=work, args=(results,))
    child.start()
    child.join()
    print("embeddings", results.get().shape)
