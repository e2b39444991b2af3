"""Help desk tickets: cleaning, vocabulary and labels."""

import collections
import json
import os
import re
import zlib

import numpy as np

PAD, UNKNOWN = 0, 1
TASKS = ("team", "urgency")
STOP_WORDS = frozenset(["a", "an", "and", "the", "is", "my", "to", "of", "on", "in", "it", "for"])

_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[a-z<>']+")
_ADDRESS = re.compile(r"\S+@\S+")


def read_tickets(filename):
    path = os.path.join(os.path.dirname(os.path.abspath(__file__)), filename)
    with open(path, encoding="utf-8") as source:
        records = json.load(source)
    return [record for record in records if all(record.get(task) for task in TASKS)]


def anonymise(text):
    return _ADDRESS.sub("<address>", text)


def tokenise(text):
    text = _NUMBER.sub("<number>", anonymise(text).lower())
    return [word for word in _WORD.findall(text) if word not in STOP_WORDS]


def bigrams(words):
    return ["%s_%s" % pair for pair in zip(words, words[1:])]


def stable_split(records, percent):
    """A ticket stays on its side of the split when the export grows."""
    train, validation = [], []
    for record in records:
        bucket = zlib.crc32(str(record["id"]).encode()) % 100
        (validation if bucket < percent else train).append(record)
    return train, validation


class Vocabulary:
    def __init__(self, words):
        self.words = ["<pad>", "<unknown>", *words]
        self.index = {word: number for number, word in enumerate(self.words)}

    @classmethod
    def from_texts(cls, texts, min_count=2, limit=2000):
        counts = collections.Counter(word for text in texts for word in tokenise(text))
        return cls([word for word, count in counts.most_common(limit) if count >= min_count])

    def __len__(self):
        return len(self.words)

    def encode(self, text, length):
        numbers = [self.index.get(word, UNKNOWN) for word in tokenise(text)][:length]
        return numbers + [PAD] * (length - len(numbers))

    def decode(self, numbers):
        return " ".join(self.words[number] for number in numbers if number != PAD)


class TicketEncoder:
    """Turns records into the arrays that the model takes."""

    def __init__(self, records, length):
        self.length = length
        self.vocabulary = Vocabulary.from_texts(record["text"] for record in records)
        self.classes = {task: sorted({record[task] for record in records}) for task in TASKS}

    def inputs(self, records):
        words = [self.vocabulary.encode(record["text"], self.length) for record in records]
        style = [self.style_of(record["text"]) for record in records]
        return {"words": np.array(words, dtype="int32"), "style": np.array(style, dtype="float32")}

    def targets(self, records):
        return {task: np.array([self.classes[task].index(record[task]) for record in records]) for task in TASKS}

    @staticmethod
    def style_of(text):
        capitals = sum(letter.isupper() for letter in text) / len(text)
        return [capitals, min(text.count("!"), 3) / 3.0, len(text) / 100.0]


def balance(labels, power=1.0):
    """Inverse frequencies, softened by a power below one."""
    counts = np.bincount(labels)
    weights = (len(labels) / (len(counts) * counts)) ** power
    return {label: round(float(weight), 2) for label, weight in enumerate(weights)}
