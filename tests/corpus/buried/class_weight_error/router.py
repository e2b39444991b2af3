"""The routing network, its callbacks and its scores."""

import time

import numpy as np
from tensorflow import keras


def text_tower(words, vocabulary_size, settings):
    embedded = keras.layers.Embedding(vocabulary_size, settings["embedding"], name="embedding")(words)
    pooled = []
    for size in settings["kernels"]:
        convolved = keras.layers.Conv1D(settings["filters"], size, activation="relu")(embedded)
        pooled.append(keras.layers.GlobalMaxPooling1D()(convolved))
    return keras.layers.concatenate(pooled)


def recurrent_tower(words, vocabulary_size, settings):
    embedded = keras.layers.Embedding(vocabulary_size, settings["embedding"], mask_zero=True)(words)
    return keras.layers.Bidirectional(keras.layers.GRU(settings["filters"]))(embedded)


TOWERS = {"cnn": text_tower, "gru": recurrent_tower}


def build_router(encoder, settings):
    words = keras.Input((encoder.length,), dtype="int32", name="words")
    style = keras.Input((3,), name="style")
    text = TOWERS[settings["tower"]](words, len(encoder.vocabulary), settings)
    shared = keras.layers.concatenate([text, style])
    shared = keras.layers.Dropout(settings["dropout"])(shared)
    shared = keras.layers.Dense(settings["hidden"], activation="relu")(shared)
    heads = [
        keras.layers.Dense(len(names), activation="softmax", name=task)(shared)
        for task, names in encoder.classes.items()
    ]
    return keras.Model([words, style], heads, name="router")


def macro_f1(truth, guess):
    scores = []
    for label in np.unique(truth):
        hits = np.sum((truth == label) & (guess == label))
        scores.append(2.0 * hits / (np.sum(truth == label) + np.sum(guess == label)))
    return float(np.mean(scores))


def coverage_at(probabilities, confidence):
    """The share of tickets that could be routed with nobody looking."""
    return float(np.mean(probabilities.max(axis=1) >= confidence))


def predict_by_task(model, inputs):
    return dict(zip(model.output_names, model.predict(inputs)))


class MacroF1(keras.callbacks.Callback):
    def __init__(self, inputs, targets):
        super().__init__()
        self.inputs = inputs
        self.targets = targets

    def on_epoch_end(self, epoch, logs=None):
        for task, probabilities in predict_by_task(self.model, self.inputs).items():
            logs["f1_" + task] = macro_f1(self.targets[task], probabilities.argmax(axis=1))


class OneLineProgress(keras.callbacks.Callback):
    def __init__(self, logger):
        super().__init__()
        self.logger = logger
        self.started = None

    def on_epoch_begin(self, epoch, logs=None):
        self.started = time.time()

    def on_epoch_end(self, epoch, logs=None):
        shown = sorted(key for key in logs if key == "loss" or key.startswith("f1_"))
        figures = ", ".join("%s %.3f" % (key, logs[key]) for key in shown)
        self.logger.info("epoch %d: %s in %.1f s", epoch + 1, figures, time.time() - self.started)
