"""Generate augmented signal shards in a process pool and load them with tf.data."""

import multiprocessing
import os
import tempfile
import time

import numpy as np

SECONDS_PER_SHARD = 2.8


def write_shard(folder, index):
    """Keep the noisy variants with the flattest spectrum found within the time budget."""
    rng = np.random.RandomState(index)
    best = np.zeros((64, 256), "float32")
    best_peak = np.full(64, np.inf)
    deadline = time.monotonic() + SECONDS_PER_SHARD
    while time.monotonic() < deadline:
        candidates = rng.normal(size=best.shape)
        peak = np.abs(np.fft.rfft(candidates)).max(1)
        better = peak < best_peak
        best[better], best_peak[better] = candidates[better], peak[better]
    path = os.path.join(folder, f"shard-{index}.bin")
    best.tofile(path)
    return path


def main():
    import tensorflow as tf

    with tempfile.TemporaryDirectory() as folder:
        print("writing 8 shards", flush=True)
        with multiprocessing.get_context("spawn").Pool(2) as pool:
            paths = pool.starmap(write_shard, [(folder, index) for index in range(8)])
        dataset = tf.data.FixedLengthRecordDataset(paths, 256 * 4).map(lambda raw: tf.io.decode_raw(raw, tf.float32))
        count = sum(len(batch) for batch in dataset.batch(128))
    print(f"{count} signals written")
    assert count == 512


if __name__ == "__main__":
    main()
