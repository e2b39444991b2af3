"""The flavour tagger and the figures that we quote for it."""

import numpy as np
import tensorflow as tf
from tensorflow.keras import layers


class MixerBlock(layers.Layer):
    def __init__(self, width, dropout):
        super().__init__()
        self.norm = layers.LayerNormalization()
        self.expand = layers.Dense(2 * width, activation="elu")
        self.contract = layers.Dense(width)
        self.dropout = layers.Dropout(dropout)

    def call(self, hidden, training=False):
        update = self.contract(self.expand(self.norm(hidden)))
        return hidden + self.dropout(update, training=training)


class FlavourTagger(tf.keras.Model):
    def __init__(self, width, depth, classes, dropout=0.0):
        super().__init__()
        self.stem = layers.Dense(width)
        self.blocks = [MixerBlock(width, dropout) for _ in range(depth)]
        self.head = layers.Dense(classes)

    def call(self, features, training=False):
        hidden = self.stem(features)
        for block in self.blocks:
            hidden = block(hidden, training=training)
        return self.head(hidden)


def smoothed_cross_entropy(flavour, logits, smoothing):
    targets = tf.one_hot(flavour, logits.shape[-1])
    losses = tf.keras.losses.categorical_crossentropy(targets, logits, from_logits=True, label_smoothing=smoothing)
    return tf.reduce_mean(losses)


def focal_loss(flavour, logits, gamma=2.0):
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(flavour, logits)
    return tf.reduce_mean((1.0 - tf.exp(-losses)) ** gamma * losses)


def discriminant(logits, charm_fraction=0.08):
    """The log likelihood ratio of bottom against a mixture of the others."""
    logits = np.asarray(logits)
    light, charm, bottom = np.exp(logits).T
    return np.log(bottom / (charm_fraction * charm + (1 - charm_fraction) * light))


def working_point(scores, is_signal, efficiency):
    return float(np.percentile(scores[is_signal], 100 * (1 - efficiency)))


def rejection(scores, is_background, threshold):
    accepted = int((scores[is_background] > threshold).sum())
    return int(is_background.sum()) / max(accepted, 1)


def profile_in_pt(model, table, edges, threshold):
    """How many jets are tagged in each slice of transverse momentum."""
    features = tf.constant(table.features)
    pt = tf.constant(table.pt)
    rows = []
    for low, high in zip(edges, edges[1:]):
        inside = tf.logical_and(pt >= low, pt < high)
        scores = discriminant(model(tf.boolean_mask(features, inside)))
        rows.append({"low": low, "high": high, "jets": len(scores), "tagged": int((scores > threshold).sum())})
    return rows


class WarmupCosine(tf.keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, peak, warmup, total):
        self.peak = peak
        self.warmup = warmup
        self.total = total

    def __call__(self, step):
        step = tf.cast(step, tf.float32)
        ramp = tf.minimum(1.0, (step + 1.0) / self.warmup)
        return self.peak * ramp * 0.5 * (1.0 + tf.cos(np.pi * step / self.total))

    def get_config(self):
        return {"peak": self.peak, "warmup": self.warmup, "total": self.total}
