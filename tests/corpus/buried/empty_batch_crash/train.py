"""Train a jet flavour tagger and print its performance tables."""

import json
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import List

import collisions
import numpy as np
import tagger
import tensorflow as tf


@dataclass
class Selection:
    sample: str = "jets.csv"
    min_pt: float = 20.0
    max_eta: float = 2.5
    test_fraction: float = 0.3


@dataclass
class Optimisation:
    epochs: int = 12
    batch_size: int = 32
    peak_rate: float = 4e-3
    warmup_steps: int = 8
    smoothing: float = 0.05
    patience: int = 4


@dataclass
class Study:
    name: str = "mixer-baseline"
    seed: int = 2021
    width: int = 16
    depth: int = 2
    dropout: float = 0.05
    efficiency: float = 0.77
    pt_edges: List[float] = field(default_factory=lambda: [20.0, 50.0, 100.0, 250.0, 600.0, 1500.0])
    selection: Selection = field(default_factory=Selection)
    optimisation: Optimisation = field(default_factory=Optimisation)


def prepare(selection, rng):
    jets = collisions.load_jets(selection.sample, selection.min_pt, selection.max_eta)
    print(f"{len(jets)} jets pass the selection: {jets.composition()}")
    train, test = jets.split(selection.test_fraction, rng)
    scale = collisions.RobustScaler(train)
    return scale(train), scale(test)


def fit(model, train, test, options, rng, folder):
    total = options.epochs * (len(train) // options.batch_size)
    optimizer = tf.keras.optimizers.Adam(tagger.WarmupCosine(options.peak_rate, options.warmup_steps, total))
    weights = str(folder / "best")

    @tf.function
    def update(features, flavour):
        with tf.GradientTape() as tape:
            logits = model(features, training=True)
            loss = tagger.smoothed_cross_entropy(flavour, logits, options.smoothing)
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    best, waited = float("inf"), 0
    for epoch in range(options.epochs):
        losses = [update(batch.features, batch.flavour) for batch in train.minibatches(options.batch_size, rng)]
        test_loss = float(tagger.smoothed_cross_entropy(test.flavour, model(test.features), 0.0))
        print(f"epoch {epoch:2d}  train {np.mean(losses):.4f}  test {test_loss:.4f}")
        if test_loss < best:
            best, waited = test_loss, 0
            model.save_weights(weights)
        else:
            waited += 1
        if waited >= options.patience:
            print("stopping early")
            break
    model.load_weights(weights)
    return best


def performance(model, test, study):
    scores = tagger.discriminant(model(test.features))
    is_bottom = test.flavour == collisions.FLAVOURS["bottom"]
    threshold = tagger.working_point(scores, is_bottom, study.efficiency)
    figures = {"threshold": threshold}
    for name in ("light", "charm"):
        is_background = test.flavour == collisions.FLAVOURS[name]
        figures[f"{name}_rejection"] = tagger.rejection(scores, is_background, threshold)
    figures["profile"] = tagger.profile_in_pt(model, test, study.pt_edges, threshold)
    return figures


def show(figures, study):
    print(f"working point at {study.efficiency:.0%}: {figures['threshold']:.3f}")
    print(f"light rejection {figures['light_rejection']:.1f}")
    print(f"charm rejection {figures['charm_rejection']:.1f}")
    for row in figures["profile"]:
        print("{low:6.0f} to {high:6.0f} GeV: {tagged:3d} of {jets:3d} tagged".format(**row))


def as_latex(profile):
    body = ["{low:.0f}--{high:.0f} & {jets} & {tagged} \\\\".format(**row) for row in profile]
    return "\n".join(["\\begin{tabular}{lrr}", *body, "\\end{tabular}"])


def main(study):
    rng = np.random.RandomState(study.seed)
    tf.random.set_seed(study.seed)
    train, test = prepare(study.selection, rng)
    model = tagger.FlavourTagger(study.width, study.depth, len(collisions.FLAVOURS), study.dropout)

    with tempfile.TemporaryDirectory(prefix=study.name) as name:
        folder = Path(name)
        (folder / "study.json").write_text(json.dumps(asdict(study), indent=1))
        best = fit(model, train, test, study.optimisation, rng, folder)
        print(f"best test loss {best:.4f} with {model.count_params()} parameters")
        figures = performance(model, test, study)
        (folder / "figures.json").write_text(json.dumps(figures))
    show(figures, study)


if __name__ == "__main__":
    main(Study())
