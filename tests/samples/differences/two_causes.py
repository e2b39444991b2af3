"""Tag sequences of tokens: embedding, gated residual block, attention pooling, two heads."""

import numpy as np
import tensorflow as tf
from tensorflow import keras
from tensorflow.keras import layers

VOCAB, LENGTH, WIDTH, CLASSES = 200, 12, 16, 4
rng = np.random.RandomState(0)
keras.utils.set_random_seed(0)


def make_data(n):
    tokens = rng.randint(1, VOCAB, (n, LENGTH))
    lengths = rng.randint(3, LENGTH + 1, n)
    tokens[np.arange(LENGTH)[None] >= lengths[:, None]] = 0
    topic = tokens[:, 0] % CLASSES
    score = (tokens.sum(1) / (VOCAB * LENGTH)).astype("float32")[:, None]
    return tokens.astype("int32"), {"topic": topic.astype("int32"), "score": score}


class GatedResidual(layers.Layer):
    """x + alpha * gate(x) * dense(x), with a learnt alpha as in ReZero."""

    def __init__(self, width, **kwargs):
        super().__init__(**kwargs)
        self.dense = layers.Dense(width, activation="gelu")
        self.gate = layers.Dense(width, activation="sigmoid")
        self.alpha = tf.Variable(0.1, name="alpha")
        self.supports_masking = True

    def call(self, x):
        return x + self.alpha * self.gate(x) * self.dense(x)


class AttentionPool(layers.Layer):
    def build(self, shape):
        self.query = self.add_weight(name="query", shape=(shape[-1], 1), initializer="zeros")

    def call(self, x, mask=None):
        logits = tf.squeeze(tf.matmul(x, self.query), -1)
        if mask is not None:
            logits += (1.0 - tf.cast(mask, x.dtype)) * -1e9
        return tf.reduce_sum(x * tf.nn.softmax(logits)[..., None], 1)

    def compute_mask(self, inputs, mask=None):
        return None


def make_model():
    tokens = keras.Input((LENGTH,), dtype="int32")
    x = layers.Embedding(VOCAB, WIDTH, mask_zero=True)(tokens)
    x = GatedResidual(WIDTH, name="block")(x)
    x = layers.LayerNormalization()(x)
    x = AttentionPool(name="pool")(x)
    x = layers.Dense(32, activation="relu")(x)
    x = layers.Dropout(0.0)(x)
    heads = {"topic": layers.Dense(CLASSES, name="topic")(x), "score": layers.Dense(1, name="score")(x)}
    return keras.Model(tokens, heads)


def seed_weights(model):
    """The same start on every version."""
    for layer in model._flatten_layers():
        for name in ("kernel", "embeddings"):
            if isinstance(layer, (layers.Dense, layers.Embedding)) and hasattr(layer, name):
                w = getattr(layer, name)
                w.assign(np.random.RandomState(int(np.prod(w.shape))).randn(*w.shape).astype("float32") * 0.2)


def main():
    x, y = make_data(1024)
    model = make_model()
    seed_weights(model)
    model.compile(
        optimizer=keras.optimizers.Adam(1e-2),
        loss={"topic": keras.losses.SparseCategoricalCrossentropy(from_logits=True), "score": "mse"},
        metrics={"topic": ["accuracy"]},
    )
    history = model.fit(x, y, batch_size=32, epochs=3, shuffle=False, verbose=2)
    print("final loss", history.history["loss"][-1])


if __name__ == "__main__":
    main()
