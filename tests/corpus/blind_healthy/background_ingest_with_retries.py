"""Write TFRecords from a throttled, flaky feed on a background thread, then verify them."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

PAGES, PAGE_SIZE = 44, 50


def fetch_page(page, attempt):
    time.sleep(0.25)  # The feed allows four requests a second.
    if page % 15 == 7 and attempt == 0:
        raise TimeoutError(f"page {page} timed out")
    return np.random.RandomState(page).normal(size=(PAGE_SIZE, 64))


def ingest(path):
    retries = 0
    with tf.io.TFRecordWriter(path) as writer:
        for page in range(PAGES):
            try:
                rows = fetch_page(page, attempt=0)
            except TimeoutError:
                retries += 1
                rows = fetch_page(page, attempt=1)
            for row in rows:
                feature = {"values": tf.train.Feature(float_list=tf.train.FloatList(value=row))}
                writer.write(tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString())
            writer.flush()
    return retries


with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as executor:
    path = os.path.join(folder, "feed.tfrecord")
    print("ingesting", flush=True)
    retries = executor.submit(ingest, path).result()
    count = sum(len(batch) for batch in tf.data.TFRecordDataset(path).batch(200))
print(f"{count} records, {retries} retries")
assert count == PAGES * PAGE_SIZE
