"""The event catalogue, and synthetic seismograms made from it."""

import csv
import os
from collections import Counter, namedtuple

import numpy as np
import tensorflow as tf

HERE = os.path.dirname(os.path.abspath(__file__))
SOURCES = ("earthquake", "quarry_blast", "rockfall")
SAMPLE_RATE = 20.0
WINDOW = 128
P_SPEED_KM_S = 6.0
S_SPEED_KM_S = 3.5

Event = namedtuple("Event", "event_id station source magnitude distance_km corner_hz")


def read_catalogue(name):
    events = []
    with open(os.path.join(HERE, name), newline="") as handle:
        for row in csv.DictReader(handle):
            if row["source"] not in SOURCES:
                continue
            events.append(
                Event(
                    event_id=int(row["event_id"]),
                    station=row["station"],
                    source=row["source"],
                    magnitude=float(row["magnitude"]),
                    distance_km=float(row["distance_km"]),
                    corner_hz=float(row["corner_hz"]),
                )
            )
    return events


def hold_out_station(events, station):
    """Split by station, so that site effects cannot leak into validation."""
    train = [event for event in events if event.station != station]
    held = [event for event in events if event.station == station]
    if not held:
        raise ValueError(f"no events were recorded at {station}")
    return train, held


def source_counts(events):
    return dict(sorted(Counter(event.source for event in events).items()))


def seismic_moment(magnitude):
    return 10.0 ** (1.5 * magnitude + 9.1)


def wavelet(times, onset, frequency, decay):
    elapsed = np.maximum(times - onset, 0.0)
    return np.sin(2 * np.pi * frequency * elapsed) * np.exp(-decay * elapsed)


def synthesise(event, noise_level):
    rng = np.random.RandomState(event.event_id)
    times = np.arange(WINDOW) / SAMPLE_RATE
    lag = event.distance_km * (1 / S_SPEED_KM_S - 1 / P_SPEED_KM_S)
    shear = {"earthquake": 2.0, "quarry_blast": 0.3, "rockfall": 0.9}[event.source]
    trace = wavelet(times, 0.5, event.corner_hz, 1.2)
    trace += shear * wavelet(times, 0.5 + lag, 0.6 * event.corner_hz, 0.8)
    trace += noise_level * rng.randn(WINDOW)
    counts = trace * 10.0**event.magnitude / event.distance_km
    return (counts + rng.uniform(-5, 5)).astype(np.float32)


@tf.function
def condition(trace):
    """Remove the offset, taper the ends and scale to unit peak."""
    trace = trace - tf.reduce_mean(trace)
    taper = tf.minimum(1.0, 8.0 * tf.signal.hann_window(WINDOW))
    trace = trace * taper
    peak = tf.reduce_max(tf.abs(trace))
    if peak > 1e-6:
        trace = trace / peak
    return trace


class WaveformLoader:
    def __init__(self, events, noise_level=0.05, readers=8):
        self.events = list(events)
        self.noise_level = noise_level
        self.readers = readers

    def __len__(self):
        return len(self.events)

    def _read(self, position):
        event = self.events[int(position)]
        trace = condition(tf.constant(synthesise(event, self.noise_level)))
        return trace, SOURCES.index(event.source)

    def _example(self, position):
        trace, label = tf.py_function(self._read, [position], [tf.float32, tf.int32])
        return tf.reshape(trace, [WINDOW, 1]), tf.reshape(label, [])

    def batches(self, batch_size, seed=None):
        dataset = tf.data.Dataset.range(len(self))
        if seed is not None:
            dataset = dataset.shuffle(len(self), seed=seed)
        dataset = dataset.map(self._example, num_parallel_calls=self.readers)
        return dataset.batch(batch_size)


def flip_polarity(traces, labels):
    signs = tf.sign(tf.random.uniform([tf.shape(traces)[0], 1, 1], -1.0, 1.0))
    return traces * signs, labels
