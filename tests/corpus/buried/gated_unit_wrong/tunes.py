"""Folk tunes in a plain notation: a title, a colon, and notes such as D4 or F#5."""

import pathlib
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

NAMES = ["C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B"]
LOWEST, HIGHEST = 55, 86
REST = 0
N_TOKENS = HIGHEST - LOWEST + 2


@dataclass
class Tune:
    title: str
    tokens: list

    def transposed(self, semitones):
        moved = [token if token == REST else token + semitones for token in self.tokens]
        sounding = [new for old, new in zip(self.tokens, moved) if old != REST]
        if min(sounding) < 1 or max(sounding) >= N_TOKENS:
            return None
        return Tune(f"{self.title} ({semitones:+d})", moved)


def to_token(note):
    if note == "-":
        return REST
    pitch = NAMES.index(note[:-1]) + 12 * (int(note[-1]) + 1)
    if not LOWEST <= pitch <= HIGHEST:
        raise ValueError(f"{note} is outside the fiddle's first positions")
    return pitch - LOWEST + 1


def to_note(token):
    if token == REST:
        return "-"
    octave, step = divmod(int(token) - 1 + LOWEST, 12)
    return f"{NAMES[step]}{octave - 1}"


def frequency(token):
    return 440.0 * 2 ** ((token - 1 + LOWEST - 69) / 12)


def intervals(tune):
    sounding = [token for token in tune.tokens if token != REST]
    return np.diff(sounding)


def read_book(name):
    book = []
    for line in (pathlib.Path(__file__).parent / name).read_text().splitlines():
        title, _, notes = line.partition(":")
        if notes:
            book.append(Tune(title.strip(), [to_token(note) for note in notes.split()]))
    return book


def in_nearby_keys(book, shifts=(-2, 0, 2)):
    versions = (tune.transposed(shift) for tune in book for shift in shifts)
    return [tune for tune in versions if tune is not None]


def phrases(book, length):
    pieces = []
    for tune in book:
        for start in range(0, len(tune.tokens) - length, length // 2):
            pieces.append(tune.tokens[start : start + length + 1])
    return np.array(pieces, dtype=np.int32)


def as_dataset(pieces, batch_size, shuffle=False):
    dataset = tf.data.Dataset.from_tensor_slices((pieces[:, :-1], pieces[:, 1:]))
    if shuffle:
        dataset = dataset.shuffle(len(pieces))
    return dataset.batch(batch_size).prefetch(1)


def unigram_perplexity(train, test):
    counts = np.bincount(train.ravel(), minlength=N_TOKENS) + 1.0
    return float(np.exp(-np.log(counts / counts.sum())[test[:, 1:]].mean()))
