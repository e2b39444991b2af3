"""Launch a training job in a fresh interpreter and collect its metrics."""

import json
import subprocess
import sys
import time


def job(seconds):
    import keras
    import numpy as np

    keras.utils.set_random_seed(18)
    model = keras.Sequential([keras.Input((8,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    deadline, steps = time.monotonic() + seconds, 0
    while time.monotonic() < deadline or steps < 500:
        x = np.random.normal(size=(128, 8)).astype("float32")
        loss = model.train_on_batch(x, np.abs(x[:, :1]) + x[:, 1:2])
        steps += 1
    print(json.dumps({"steps": steps, "loss": float(loss)}))


if __name__ == "__main__":
    if sys.argv[1:] == ["--job"]:
        job(seconds=8)
    else:
        import tensorflow as tf

        print(f"launching job with TensorFlow {tf.__version__}", flush=True)
        result = subprocess.run([sys.executable, __file__, "--job"], capture_output=True, text=True, check=True)
        metrics = json.loads(result.stdout.splitlines()[-1])
        print(metrics)
        assert metrics["loss"] < 0.5
