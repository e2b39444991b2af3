"""Predict the hardness of alloys, and suggest which to cast next."""

import os
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, List, Tuple

import numpy as np
import tensorflow as tf
from alloys import Sample, Scaling, candidates, design_matrix, expected_phase, read_samples
from ensemble import CosineRestarts, Ensemble, SnapshotStore, make_regressor, r_squared, rmse, upper_bound

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Config:
    measurements: Path = HERE / "hardness.txt"
    test_every: int = 5
    hidden: Tuple[int, ...] = (24, 12)
    weight_decay: float = 1e-4
    top_rate: float = 0.02
    cycle_epochs: int = 8
    cycles: int = 3
    batch_size: int = 32
    base_alloy: str = "CoCrFeNi"
    additions: Tuple[str, ...] = ("Al", "Ti", "Mo")
    boldness: float = 1.5
    suggestions: int = 4
    seed: int = 42

    @property
    def epochs(self) -> int:
        return self.cycle_epochs * self.cycles


@contextmanager
def run_folder() -> Iterator[Path]:
    kept = os.environ.get("ALLOY_RUN_FOLDER")
    if kept:
        yield Path(kept)
        return
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def split(samples: List[Sample], every: int) -> Tuple[List[Sample], List[Sample]]:
    """Both sides span the whole range of hardness."""
    ranked = sorted(samples, key=lambda sample: sample.hardness_hv)
    train = [sample for rank, sample in enumerate(ranked) if rank % every]
    return train, ranked[::every]


class HardnessModel:
    def __init__(self, config: Config, samples: List[Sample]) -> None:
        self.config = config
        self.x, self.y = design_matrix(samples)
        self.inputs = Scaling(self.x)
        self.outputs = Scaling(self.y)
        self.ensemble = None

    def fit(self, store: SnapshotStore) -> None:
        config = self.config
        network = make_regressor(self.x.shape[1], config.hidden, config.weight_decay)
        network.fit(
            self.inputs.apply(self.x),
            self.outputs.apply(self.y),
            batch_size=config.batch_size,
            epochs=config.epochs,
            callbacks=[CosineRestarts(store, config.top_rate, config.cycle_epochs)],
            verbose=0,
        )
        print(f"{len(store.paths)} snapshots, {store.size_kb():.0f} KB")
        self.ensemble = Ensemble(store.members())

    def predict(self, samples: List[Sample]) -> Tuple[np.ndarray, np.ndarray]:
        x, _ = design_matrix(samples)
        mean, spread = self.ensemble.predict(self.inputs.apply(x))
        return self.outputs.undo(mean), spread * self.outputs.scale


def assess(model: HardnessModel, samples: List[Sample]) -> None:
    _, measured = design_matrix(samples)
    predicted, spread = model.predict(samples)
    print(f"R2 {r_squared(measured, predicted):.3f}, RMSE {rmse(measured, predicted):.1f} HV")
    print(f"members disagree by {spread.mean():.1f} HV on average")


def worst_misses(model: HardnessModel, samples: List[Sample], count: int = 3) -> List[Tuple[str, float]]:
    _, measured = design_matrix(samples)
    errors = (model.predict(samples)[0] - measured).ravel()
    return [(samples[index].formula, float(errors[index])) for index in np.argsort(-np.abs(errors))[:count]]


def suggest(model: HardnessModel, config: Config) -> None:
    pool = [sample for addition in config.additions for sample in candidates(config.base_alloy, addition)]
    mean, spread = model.predict(pool)
    for index in np.argsort(-upper_bound(mean, spread, config.boldness))[: config.suggestions]:
        formula = pool[index].formula
        print(f"  {formula:<16} {mean[index, 0]:4.0f} +/- {spread[index, 0]:2.0f} HV  {expected_phase(formula)}")


def main() -> None:
    config = Config()
    np.random.seed(config.seed)
    tf.random.set_seed(config.seed)
    train, test = split(read_samples(config.measurements), config.test_every)
    print(f"{len(train)} alloys for training, {len(test)} for testing")

    model = HardnessModel(config, train)
    with run_folder() as folder:
        model.fit(SnapshotStore(folder / "snapshots"))
    assess(model, test)
    for formula, error in worst_misses(model, test):
        print(f"  {formula} is off by {error:+.0f} HV")
    print("worth casting:")
    suggest(model, config)


if __name__ == "__main__":
    main()
