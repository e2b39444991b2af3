"""Serve a SavedModel to a stream of requests, rejecting the malformed ones."""

import collections
import queue
import tempfile
import threading

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(6)
requests = queue.Queue(maxsize=32)


def client():
    for index in range(8000):
        width = 7 if index % 1000 == 999 else 8
        requests.put(np.random.normal(size=(1 + index % 5, width)).astype("float32"))
    requests.put(None)


with tempfile.TemporaryDirectory() as folder:
    model = tf.keras.Sequential(
        [tf.keras.Input((8,), name="features"), tf.keras.layers.Dense(3, "softmax", name="scores")]
    )
    tf.saved_model.save(model, folder)
    loaded = tf.saved_model.load(folder)
    serve = loaded.signatures["serving_default"]

    threading.Thread(target=client, daemon=True).start()
    statuses = collections.Counter()
    while True:
        request = requests.get()
        if request is None:
            break
        try:
            scores = serve(features=tf.constant(request))["scores"].numpy()
        except (tf.errors.InvalidArgumentError, TypeError, ValueError):
            print(f"400 bad request: expected 8 features, got {request.shape[1]}")
            statuses[400] += 1
        else:
            assert np.allclose(scores.sum(1), 1, atol=1e-4)
            statuses[200] += 1

print(dict(statuses))
assert statuses == {200: 7992, 400: 8}
