"""Marker data and yields from a wheat trial."""

import csv
import os

import numpy as np

MISSING = "."


class Panel:
    """Breeding lines, with their allele counts at each marker."""

    def __init__(self, names, families, dosages, yields):
        self.names = np.asarray(names)
        self.families = np.asarray(families)
        self.dosages = np.asarray(dosages, dtype=np.float32)
        self.yields = np.asarray(yields, dtype=np.float32)

    def __len__(self):
        return len(self.names)

    def __repr__(self):
        return f"<Panel of {len(self)} lines and {self.dosages.shape[1]} markers>"

    @classmethod
    def from_csv(cls, filename):
        names, families, dosages, yields = [], [], [], []
        with open(os.path.join(os.path.dirname(os.path.realpath(__file__)), filename)) as table:
            for line in csv.DictReader(table):
                names.append(line["line"])
                families.append(line["family"])
                dosages.append([np.nan if call == MISSING else int(call) for call in line["calls"]])
                yields.append(float(line["yield_t_ha"]))
        return cls(names, families, dosages, yields)

    def with_dosages(self, dosages):
        return Panel(self.names, self.families, dosages, self.yields)

    def allele_frequencies(self):
        return np.nanmean(self.dosages, axis=0) / 2

    def call_rates(self):
        return 1 - np.isnan(self.dosages).mean(axis=0)

    def heterozygosity(self):
        return (self.dosages == 1).mean(axis=1)


def quality_control(panel, min_frequency, min_call_rate):
    frequencies = panel.allele_frequencies()
    common = np.minimum(frequencies, 1 - frequencies) >= min_frequency
    called = panel.call_rates() >= min_call_rate
    return panel.with_dosages(panel.dosages[:, common & called])


def impute(panel):
    expected = 2 * panel.allele_frequencies()
    return panel.with_dosages(np.where(np.isnan(panel.dosages), expected, panel.dosages))


def standardised(panel):
    frequencies = panel.allele_frequencies()
    return (panel.dosages - 2 * frequencies) / np.sqrt(2 * frequencies * (1 - frequencies))


def with_interactions(markers):
    """Add the product of each pair of markers, for epistasis."""
    first, second = np.triu_indices(markers.shape[1], k=1)
    pairs = markers[:, first] * markers[:, second] / np.sqrt(markers.shape[1])
    return np.hstack([markers, pairs]).astype(np.float32)


def linkage(markers):
    return np.corrcoef(markers.T) ** 2


def family_folds(panel):
    """Leave one family out, as when predicting a new cross."""
    for family in sorted(set(panel.families)):
        inside = panel.families == family
        yield str(family), np.flatnonzero(~inside), np.flatnonzero(inside)


def random_folds(panel, count, seed):
    order = np.random.default_rng(seed).permutation(len(panel))
    for number, test in enumerate(np.array_split(order, count)):
        yield f"fold {number}", np.setdiff1d(order, test), test
