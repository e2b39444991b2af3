"""A convolutional model of melodies, and the NumPy player that ships in the practice app."""

import numpy as np
import tensorflow as tf


class GatedConvolution(tf.keras.layers.Layer):
    def __init__(self, channels, span, **kwargs):
        super().__init__(**kwargs)
        self.channels = channels
        self.span = span

    def build(self, input_shape):
        self.kernel = self.add_weight("kernel", (self.span, input_shape[-1], 2 * self.channels))
        self.bias = self.add_weight("bias", (2 * self.channels,), initializer="zeros")

    def call(self, sequence):
        padded = tf.pad(sequence, [[0, 0], [self.span - 1, 0], [0, 0]])
        mixed = tf.nn.conv1d(padded, self.kernel, 1, "VALID") + self.bias
        switch, content = tf.split(mixed, num_or_size_splits=2, axis=-1)
        return sequence + tf.math.sigmoid(switch) * content

    def get_config(self):
        return {**super().get_config(), "channels": self.channels, "span": self.span}


class MelodyNet(tf.keras.Model):
    def __init__(self, n_tokens, channels, span, depth):
        super().__init__()
        self.embedding = tf.keras.layers.Embedding(n_tokens, channels, embeddings_initializer="glorot_normal")
        self.convolutions = [GatedConvolution(channels, span, name=f"conv_{level}") for level in range(depth)]
        self.projection = tf.keras.layers.Dense(n_tokens)

    def call(self, tokens):
        hidden = self.embedding(tokens)
        for convolution in self.convolutions:
            hidden = convolution(hidden)
        return self.projection(hidden)

    def arrays(self):
        arrays = {"embedding": self.embedding.embeddings.numpy()}
        for level, convolution in enumerate(self.convolutions):
            arrays[f"kernel_{level}"] = convolution.kernel.numpy()
            arrays[f"bias_{level}"] = convolution.bias.numpy()
        arrays["out_kernel"], arrays["out_bias"] = self.projection.get_weights()
        return arrays


class Perplexity(tf.keras.metrics.Mean):
    def __init__(self, name="perplexity", **kwargs):
        super().__init__(name=name, **kwargs)

    def update_state(self, y_true, y_pred, sample_weight=None):
        losses = tf.keras.losses.sparse_categorical_crossentropy(y_true, y_pred, from_logits=True)
        return super().update_state(losses, sample_weight)

    def result(self):
        return tf.exp(super().result())


class Player:
    """Runs an exported model with no TensorFlow."""

    def __init__(self, path):
        with np.load(path) as stored:
            self.arrays = dict(stored)
        self.depth = sum(name.startswith("kernel_") for name in self.arrays)

    def _convolve(self, hidden, level):
        kernel = self.arrays[f"kernel_{level}"]
        span, steps = len(kernel), hidden.shape[1]
        padded = np.pad(hidden, [(0, 0), (span - 1, 0), (0, 0)])
        taps = [padded[:, tap : tap + steps] @ kernel[tap] for tap in range(span)]
        return sum(taps) + self.arrays[f"bias_{level}"]

    def logits(self, tokens):
        hidden = self.arrays["embedding"][tokens]
        for level in range(self.depth):
            switch, content = np.split(self._convolve(hidden, level), 2, axis=-1)
            hidden = hidden + content / (1.0 + np.exp(-switch))
        return hidden @ self.arrays["out_kernel"] + self.arrays["out_bias"]

    def improvise(self, opening, length, temperature, rng):
        tokens = list(opening)
        while len(tokens) < length:
            scores = self.logits(np.array([tokens]))[0, -1].astype(np.float64) / temperature
            odds = np.exp(scores - scores.max())
            tokens.append(int(rng.choice(len(odds), p=odds / odds.sum())))
        return tokens


def repetition(tokens, size=4):
    """The share of short figures that have been heard before."""
    figures = [tuple(tokens[start : start + size]) for start in range(len(tokens) - size + 1)]
    return 1.0 - len(set(figures)) / len(figures)
