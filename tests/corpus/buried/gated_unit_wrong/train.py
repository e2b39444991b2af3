"""Train the melody model, export it, and play a few bars."""

import argparse
import dataclasses
import logging
import os
import tempfile

import numpy as np
import tensorflow as tf
import tunes
from melody_net import MelodyNet, Perplexity, Player, repetition

LOG = logging.getLogger(__name__)


@dataclasses.dataclass
class HParams:
    book: str = "tunebook.txt"
    held_out: int = 8
    phrase: int = 16
    channels: int = 16
    span: int = 3
    depth: int = 2
    batch_size: int = 32
    epochs: int = 4
    learning_rate: float = 0.01
    temperature: float = 0.8
    export_tolerance: float = 1e-3
    seed: int = 7

    @classmethod
    def from_command_line(cls):
        parser = argparse.ArgumentParser(description=__doc__)
        for item in dataclasses.fields(cls):
            parser.add_argument("--" + item.name.replace("_", "-"), type=item.type, default=item.default)
        return cls(**vars(parser.parse_args()))


class EpochLog(tf.keras.callbacks.Callback):
    def on_epoch_end(self, epoch, logs=None):
        LOG.info("epoch %d: perplexity %.2f, held out %.2f", epoch + 1, logs["perplexity"], logs["val_perplexity"])


def load_phrases(hp):
    book = tunes.read_book(hp.book)
    train = tunes.phrases(tunes.in_nearby_keys(book[hp.held_out :]), hp.phrase)
    test = tunes.phrases(book[: hp.held_out], hp.phrase)
    LOG.info("%d tunes give %d training and %d test phrases", len(book), len(train), len(test))
    LOG.info("a unigram model has perplexity %.2f", tunes.unigram_perplexity(train, test))
    return train, test


def build(hp):
    model = MelodyNet(tunes.N_TOKENS, hp.channels, hp.span, hp.depth)
    model.compile(
        optimizer=tf.keras.optimizers.Adam(hp.learning_rate, clipnorm=1.0),
        loss=tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        metrics=[Perplexity()],
    )
    return model


def fit(model, train, test, hp):
    history = model.fit(
        tunes.as_dataset(train, hp.batch_size, shuffle=True),
        validation_data=tunes.as_dataset(test, hp.batch_size),
        epochs=hp.epochs,
        callbacks=[
            EpochLog(),
            tf.keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=1),
            tf.keras.callbacks.EarlyStopping(patience=3, restore_best_weights=True),
        ],
        verbose=0,
    )
    return min(history.history["val_perplexity"])


def export(model, folder, examples, tolerance):
    path = os.path.join(folder, "melody.npz")
    np.savez_compressed(path, **model.arrays())
    player = Player(path)
    gap = float(np.abs(model.predict_on_batch(examples) - player.logits(examples)).max())
    assert gap < tolerance, f"the exported player differs from the model by {gap:.3f}"
    LOG.info("exported %d bytes", os.path.getsize(path))
    return player


def in_bars(tokens, per_bar=8):
    notes = [tunes.to_note(token) for token in tokens]
    bars = [" ".join(notes[start : start + per_bar]) for start in range(0, len(notes), per_bar)]
    return " | ".join(bars)


def temperature_sweep(player, opening, rng, values=(0.5, 0.8, 1.0, 1.3)):
    return {value: repetition(player.improvise(opening, 64, value, rng)) for value in values}


def perform(player, openings, hp):
    rng = np.random.default_rng(hp.seed)
    for opening in openings:
        tokens = player.improvise(opening, 24, hp.temperature, rng)
        print(f"{in_bars(tokens)}  (repetition {repetition(tokens):.2f})")


def main():
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    hp = HParams.from_command_line()
    LOG.info("%s", hp)
    tf.keras.utils.set_random_seed(hp.seed)

    train, test = load_phrases(hp)
    model = build(hp)
    best = fit(model, train, test, hp)
    LOG.info("best held-out perplexity %.2f", best)

    with tempfile.TemporaryDirectory() as folder:
        player = export(model, folder, test[:8, :-1], hp.export_tolerance)
    perform(player, test[:3, :4], hp)


if __name__ == "__main__":
    main()
