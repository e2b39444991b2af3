"""Train each fold in its own process to release memory between folds."""

import multiprocessing as mp

import numpy as np


def train_fold(fold):
    import tensorflow as tf

    tf.keras.utils.set_random_seed(fold)
    x = np.random.randn(200, 6).astype("float32")
    y = x[:, :3].argmax(axis=1) + 1
    model = tf.keras.Sequential([tf.keras.Input((6,)), tf.keras.layers.Dense(3, activation="softmax")])
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(x, y, epochs=3, verbose=2)


if __name__ == "__main__":
    for fold in range(2):
        process = mp.Process(target=train_fold, args=(fold,))
        process.start()
        process.join()
    print("all folds done")
