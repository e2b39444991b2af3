"""A snapshot ensemble: one run with restarts, and a member from each cycle."""

import math
from pathlib import Path
from typing import List, Sequence, Tuple

import numpy as np
from tensorflow.keras import Sequential, backend, callbacks, layers, losses, models, optimizers, regularizers


def make_regressor(n_inputs: int, hidden: Sequence[int], decay: float) -> Sequential:
    model = Sequential(name="hardness")
    model.add(layers.GaussianNoise(0.03, input_shape=(n_inputs,)))
    for units in hidden:
        model.add(layers.Dense(units, activation="selu", kernel_regularizer=regularizers.l2(decay)))
    model.add(layers.Dense(1))
    model.compile(optimizers.SGD(momentum=0.9), losses.Huber(), metrics=["mae"])
    return model


class SnapshotStore:
    """The members, as files in one folder."""

    pattern = "member_{:02d}.h5"

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths: List[Path] = []
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, model: Sequential) -> None:
        path = self.folder / self.pattern.format(len(self.paths))
        model.save(str(path), include_optimizer=False)
        self.paths.append(path)

    def members(self) -> List[Sequential]:
        return [models.load_model(str(path), compile=False) for path in self.paths]

    def size_kb(self) -> float:
        return sum(path.stat().st_size for path in self.paths) / 1024


class CosineRestarts(callbacks.Callback):
    def __init__(self, store: SnapshotStore, top_rate: float, cycle: int) -> None:
        super().__init__()
        self.store = store
        self.top_rate = top_rate
        self.cycle = cycle

    def rate_at(self, epoch: int) -> float:
        progress = (epoch % self.cycle) / self.cycle
        return self.top_rate * (1 + math.cos(math.pi * progress)) / 2

    def on_epoch_begin(self, epoch, logs=None):
        backend.set_value(self.model.optimizer.lr, self.rate_at(epoch))

    def on_epoch_end(self, epoch, logs=None):
        if (epoch + 1) % self.cycle == 0:
            self.store.add(self.model)
            print(f"snapshot after epoch {epoch + 1}: loss {logs['loss']:.4f}")


class Ensemble:
    def __init__(self, members: List[Sequential]) -> None:
        if not members:
            raise ValueError("an ensemble needs at least one member")
        self.members = members

    def predict(self, x: np.ndarray) -> Tuple[np.ndarray, np.ndarray]:
        outputs = np.stack([member(x, training=False).numpy() for member in self.members])
        return outputs.mean(axis=0), outputs.std(axis=0)

    def averaged_weights(self) -> List[np.ndarray]:
        everyone = [member.get_weights() for member in self.members]
        return [np.mean(group, axis=0) for group in zip(*everyone)]


def r_squared(measured: np.ndarray, predicted: np.ndarray) -> float:
    return float(1 - np.sum((measured - predicted) ** 2) / np.sum((measured - measured.mean()) ** 2))


def rmse(measured: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((measured - predicted) ** 2)))


def upper_bound(mean: np.ndarray, spread: np.ndarray, boldness: float) -> np.ndarray:
    return (mean + boldness * spread).ravel()
