"""Descriptors of high-entropy alloys, computed from their formulae."""

import re
from pathlib import Path
from typing import Dict, List, NamedTuple, Tuple

import numpy as np

GAS_CONSTANT = 8.314


class Element(NamedTuple):
    radius_pm: float
    electronegativity: float
    valence: int
    melting_k: float


ELEMENTS = {
    "Al": Element(143.0, 1.61, 3, 933.0),
    "Ti": Element(147.0, 1.54, 4, 1941.0),
    "Cr": Element(128.0, 1.66, 6, 2180.0),
    "Mn": Element(127.0, 1.55, 7, 1519.0),
    "Fe": Element(126.0, 1.83, 8, 1811.0),
    "Co": Element(125.0, 1.88, 9, 1768.0),
    "Ni": Element(124.0, 1.91, 10, 1728.0),
    "Cu": Element(128.0, 1.90, 11, 1358.0),
    "Mo": Element(139.0, 2.16, 6, 2896.0),
}


class Sample(NamedTuple):
    formula: str
    annealed: bool
    hardness_hv: float


def parse_formula(formula: str) -> Dict[str, float]:
    """Atomic fractions: Al0.5CoNi gives 0.2, 0.4 and 0.4."""
    amounts = {}
    for symbol, amount in re.findall(r"([A-Z][a-z]?)([\d.]*)", formula):
        if symbol not in ELEMENTS:
            raise KeyError(f"no properties are tabulated for {symbol}")
        amounts[symbol] = float(amount or 1)
    total = sum(amounts.values())
    return {symbol: amount / total for symbol, amount in amounts.items()}


def descriptors(formula: str, annealed: bool) -> List[float]:
    composition = parse_formula(formula)
    fractions = np.array(list(composition.values()))
    properties = np.array([ELEMENTS[symbol] for symbol in composition])
    means = fractions @ properties
    spreads = np.sqrt(fractions @ (properties - means) ** 2) / means
    entropy = -GAS_CONSTANT * float(fractions @ np.log(fractions))
    return [*means, *spreads, entropy, float(annealed)]


def expected_phase(formula: str) -> str:
    valence = sum(share * ELEMENTS[symbol].valence for symbol, share in parse_formula(formula).items())
    if valence >= 8.0:
        return "fcc"
    return "bcc" if valence < 6.87 else "mixed"


def read_samples(path: Path) -> List[Sample]:
    samples = []
    for line in path.read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        formula, state, hardness = line.split()
        samples.append(Sample(formula, state == "annealed", float(hardness)))
    return samples


def design_matrix(samples: List[Sample]) -> Tuple[np.ndarray, np.ndarray]:
    x = np.array([descriptors(sample.formula, sample.annealed) for sample in samples], dtype=np.float32)
    y = np.array([[sample.hardness_hv] for sample in samples], dtype=np.float32)
    return x, y


def candidates(base: str, addition: str) -> List[Sample]:
    return [Sample(f"{addition}{amount:.1f}{base}", False, 0.0) for amount in np.arange(0.2, 1.7, 0.2)]


class Scaling:
    def __init__(self, values: np.ndarray) -> None:
        self.offset = values.mean(axis=0)
        self.scale = values.std(axis=0) + 1e-8

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.offset) / self.scale

    def undo(self, values: np.ndarray) -> np.ndarray:
        return values * self.scale + self.offset
