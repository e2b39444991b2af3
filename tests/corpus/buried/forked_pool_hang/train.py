"""Genomic selection for yield: fit the whole panel, then cross-validate."""

import argparse
import csv
import functools
import os
import statistics
import tempfile
import time
from multiprocessing import Pool

import genotypes
import numpy as np
import predictors


def options():
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("--trial", default="trial.csv")
    p.add_argument("--maf", type=float, default=0.05, help="least frequency of the minor allele")
    p.add_argument("--call-rate", type=float, default=0.9)
    p.add_argument("--additive", action="store_true", help="leave out the products of markers")
    p.add_argument("--h2", type=float, default=0.6, help="heritability of yield")
    p.add_argument("--hidden", type=int, default=48)
    p.add_argument("--steps", type=int, default=40)
    p.add_argument("--rate", type=float, default=0.05)
    p.add_argument("--penalty", type=float, default=0.02)
    p.add_argument("--scheme", choices=["family", "random"], default="family")
    p.add_argument("--jobs", type=int, default=2)
    p.add_argument("--seed", type=int, default=1)
    return p.parse_args()


def timed(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        start = time.perf_counter()
        result = function(*args, **kwargs)
        print(f"[{function.__name__} took {time.perf_counter() - start:.1f} s]", flush=True)
        return result

    return wrapper


def make_models(opts, inputs):
    return {
        "gblup": predictors.GBLUP(opts.h2),
        "network": predictors.MarkerNetwork(inputs, opts.hidden, opts.steps, opts.rate, opts.penalty, opts.seed),
    }


def prepare(opts):
    raw = genotypes.Panel.from_csv(opts.trial)
    panel = genotypes.impute(genotypes.quality_control(raw, opts.maf, opts.call_rate))
    print(raw, "became", panel)
    features = genotypes.standardised(panel)
    if not opts.additive:
        features = genotypes.with_interactions(features)
    return panel, features


@timed
def fit_panel(opts, panel, features):
    estimates = {}
    for name, model in make_models(opts, features.shape[1]).items():
        estimates[name] = model.fit(features, panel.yields).predict(features)
        print(f"{name}: r = {predictors.predictive_ability(panel.yields, estimates[name]):.3f} on the whole panel")
    return estimates


def score_fold(opts, features, yields, fold):
    label, train, test = fold
    rows = []
    for name, model in make_models(opts, features.shape[1]).items():
        predicted = model.fit(features[train], yields[train]).predict(features[test])
        rows.append(
            {
                "fold": label,
                "model": name,
                "ability": predictors.predictive_ability(yields[test], predicted),
                "gain": predictors.selection_gain(yields[test], predicted),
            }
        )
    return rows


@timed
def cross_validate(opts, panel, features):
    if opts.scheme == "family":
        folds = list(genotypes.family_folds(panel))
    else:
        folds = list(genotypes.random_folds(panel, 5, opts.seed))
    work = functools.partial(score_fold, opts, features, panel.yields)
    with Pool(opts.jobs) as workers:
        return [row for rows in workers.map(work, folds) for row in rows]


def summarise(rows):
    abilities = {}
    for name in sorted({row["model"] for row in rows}):
        own = [row for row in rows if row["model"] == name]
        abilities[name] = statistics.mean(row["ability"] for row in own)
        gain = statistics.mean(row["gain"] for row in own)
        print(f"{name:8} ability {abilities[name]:.3f}  gain {gain:+.2f} t/ha")
    return max(abilities, key=abilities.get)


def write_ranking(path, panel, values):
    order = np.argsort(-values)
    with open(path, "w", newline="") as table:
        writer = csv.writer(table)
        writer.writerow(["line", "family", "breeding_value"])
        for index in order:
            writer.writerow([panel.names[index], panel.families[index], f"{values[index]:.3f}"])
    return panel.names[order]


def main():
    opts = options()
    panel, features = prepare(opts)
    estimates = fit_panel(opts, panel, features)
    winner = summarise(cross_validate(opts, panel, features))
    with tempfile.TemporaryDirectory() as folder:
        ranked = write_ranking(os.path.join(folder, "ranking.csv"), panel, estimates[winner])
    print(f"parents for the next cycle, by {winner}:", ", ".join(ranked[:5]))


if __name__ == "__main__":
    main()
