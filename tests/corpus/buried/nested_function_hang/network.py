"""A small residual network for single-component traces, and its scores."""

import numpy as np
import tensorflow as tf


class ResidualBlock(tf.keras.layers.Layer):
    def __init__(self, filters, kernel_size=5, **kwargs):
        super().__init__(**kwargs)
        self.first = tf.keras.layers.Conv1D(filters, kernel_size, padding="same", activation="relu")
        self.second = tf.keras.layers.Conv1D(filters, kernel_size, padding="same")
        self.shortcut = tf.keras.layers.Conv1D(filters, 1)
        self.pool = tf.keras.layers.MaxPool1D(2)

    def call(self, inputs):
        summed = self.second(self.first(inputs)) + self.shortcut(inputs)
        return self.pool(tf.nn.relu(summed))


class SourceClassifier(tf.keras.Model):
    def __init__(self, classes, widths=(8, 16), dropout=0.1):
        super().__init__()
        self.blocks = [ResidualBlock(width) for width in widths]
        self.summarise = tf.keras.layers.GlobalAveragePooling1D()
        self.dropout = tf.keras.layers.Dropout(dropout)
        self.logits = tf.keras.layers.Dense(classes)

    def embed(self, traces):
        hidden = traces
        for block in self.blocks:
            hidden = block(hidden)
        return self.summarise(hidden)

    def call(self, traces, training=False):
        return self.logits(self.dropout(self.embed(traces), training=training))


def sta_lta(trace, short=5, long=40):
    """The classical trigger, kept as a baseline."""
    energy = np.square(trace)
    short_mean = np.convolve(energy, np.ones(short) / short, mode="same")
    long_mean = np.convolve(energy, np.ones(long) / long, mode="same")
    return short_mean / np.maximum(long_mean, 1e-9)


class Confusion:
    def __init__(self, names):
        self.names = names
        self.table = np.zeros((len(names), len(names)), dtype=int)

    def add(self, truth, guess):
        np.add.at(self.table, (truth, guess), 1)

    def accuracy(self):
        return np.trace(self.table) / max(self.table.sum(), 1)

    def recall(self):
        totals = np.maximum(self.table.sum(axis=1), 1)
        return dict(zip(self.names, np.diag(self.table) / totals))

    def __str__(self):
        lines = []
        for name, row in zip(self.names, self.table):
            cells = " ".join(f"{count:4d}" for count in row)
            lines.append(f"{name:>14} {cells}")
        return "\n".join(lines)
