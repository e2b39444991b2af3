"""Daily records of a river catchment, as a tf.data pipeline."""

import csv
import datetime
import os

import numpy as np
import tensorflow as tf

COLUMNS = ("rain_mm", "air_c", "soil_pct", "flow_m3s")
FLOW = COLUMNS.index("flow_m3s")
N_INPUTS = len(COLUMNS) + 2


def _number(text):
    return float(text) if text.strip() else np.nan


def read_gauge(filename):
    """Returns the dates, and an array with a row for each of them."""
    dates, rows = [], []
    with open(os.path.join(os.path.dirname(__file__), filename)) as f:
        for record in csv.DictReader(f):
            dates.append(datetime.date.fromisoformat(record["date"]))
            rows.append([_number(record[column]) for column in COLUMNS])
    for before, after in zip(dates, dates[1:]):
        if (after - before).days != 1:
            raise ValueError("the record jumps from {} to {}".format(before, after))
    return dates, np.array(rows, np.float32)


def season(dates):
    angle = np.array([2 * np.pi * date.timetuple().tm_yday / 365.25 for date in dates])
    return np.stack([np.sin(angle), np.cos(angle)], axis=1).astype(np.float32)


def antecedent_rain(rain, recession=0.85):
    index = np.zeros_like(rain)
    for day in range(1, len(rain)):
        index[day] = recession * index[day - 1] + rain[day]
    return index


def to_mm_per_day(flow_m3s, area_km2):
    return flow_m3s * 86.4 / area_km2


class Standardiser(object):
    def __init__(self, values):
        self.mean = np.nanmean(values, axis=0)
        self.std = np.nanstd(values, axis=0)

    def forward(self, values):
        return (values - self.mean) / self.std

    def flow(self, scaled):
        return scaled * self.std[FLOW] + self.mean[FLOW]


def make_windows(table, lookback):
    """Each window holds the days looked back on, and then the day to forecast."""
    starts = range(len(table) - lookback)
    return np.stack([table[start : start + lookback + 1] for start in starts])


def _to_example(window):
    window = tf.debugging.check_numerics(window, "gauge window")
    return window[:-1], window[-1, FLOW : FLOW + 1]


def _jitter(history, target):
    return history + tf.random.normal(tf.shape(history), stddev=0.02), target


def make_dataset(windows, batch_size, training, seed=None):
    dataset = tf.data.Dataset.from_tensor_slices(windows).map(_to_example)
    if training:
        dataset = dataset.shuffle(64, seed=seed)
        dataset = dataset.repeat()
    dataset = dataset.apply(tf.data.experimental.ignore_errors())
    if training:
        dataset = dataset.map(_jitter)
    return dataset.batch(batch_size, drop_remainder=training)


class Catchment(object):
    def __init__(self, filename, lookback, validation_days):
        self.dates, values = read_gauge(filename)
        cut = len(values) - validation_days
        self.scaler = Standardiser(values[:cut])
        table = np.concatenate([self.scaler.forward(values), season(self.dates)], axis=1)
        self.train_windows = make_windows(table[:cut], lookback)
        self.validation_windows = make_windows(table[cut - lookback :], lookback)

    def __str__(self):
        return "{} to {}: {} training and {} validation windows".format(
            self.dates[0], self.dates[-1], len(self.train_windows), len(self.validation_windows)
        )
