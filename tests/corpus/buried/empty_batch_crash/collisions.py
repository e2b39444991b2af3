"""Reading and preparing reconstructed jets."""

import csv
import math
from pathlib import Path

import numpy as np

FEATURES = ["log_pt", "abs_eta", "mass_ratio", "tracks", "width", "vertex_significance"]
FLAVOURS = {"light": 0, "charm": 1, "bottom": 2}


class JetTable:
    """Columns of equal length, one row for each jet."""

    def __init__(self, features, pt, flavour):
        self.features = np.asarray(features, dtype="float32")
        self.pt = np.asarray(pt, dtype="float32")
        self.flavour = np.asarray(flavour, dtype="int32")

    def __len__(self):
        return len(self.pt)

    def take(self, rows):
        return JetTable(self.features[rows], self.pt[rows], self.flavour[rows])

    def split(self, fraction, rng):
        order = rng.permutation(len(self))
        cut = int(len(self) * fraction)
        return self.take(order[cut:]), self.take(order[:cut])

    def minibatches(self, size, rng):
        order = rng.permutation(len(self))
        for start in range(0, len(self) - size + 1, size):
            yield self.take(order[start : start + size])

    def composition(self):
        return {name: int((self.flavour == code).sum()) for name, code in FLAVOURS.items()}


def delta_r(eta_a, phi_a, eta_b, phi_b):
    delta_phi = (phi_a - phi_b + math.pi) % (2 * math.pi) - math.pi
    return math.hypot(eta_a - eta_b, delta_phi)


def passes_selection(row, min_pt, max_eta):
    if float(row["pt"]) < min_pt:
        return False
    return abs(float(row["eta"])) <= max_eta


def describe(row):
    pt = float(row["pt"])
    return [
        math.log(pt),
        abs(float(row["eta"])),
        float(row["mass"]) / pt,
        float(row["tracks"]),
        float(row["width"]),
        math.log1p(float(row["vertex_significance"])),
    ]


def load_jets(name, min_pt, max_eta):
    path = Path(__file__).parent / name
    with path.open(newline="") as stream:
        rows = [row for row in csv.DictReader(stream) if passes_selection(row, min_pt, max_eta)]
    return JetTable(
        features=[describe(row) for row in rows],
        pt=[float(row["pt"]) for row in rows],
        flavour=[FLAVOURS[row["flavour"]] for row in rows],
    )


class RobustScaler:
    """Centre on the median and divide by the interquartile range."""

    def __init__(self, table):
        low, self.centre, high = np.percentile(table.features, [25, 50, 75], axis=0)
        self.spread = np.maximum(high - low, 1e-3)

    def __call__(self, table):
        return JetTable((table.features - self.centre) / self.spread, table.pt, table.flavour)


def flat_spectrum_weights(pt, bins=10):
    """Weights under which the momentum spectrum is uniform."""
    counts, edges = np.histogram(pt, bins=bins)
    index = np.clip(np.digitize(pt, edges) - 1, 0, bins - 1)
    weights = 1.0 / counts[index]
    return weights / weights.mean()
