"""How a script fares on newer releases, in words."""

from tfmatrix.model.triage import Newer

VERBS = {"passes": "passes", "fails": "fails in the same way", "fails-otherwise": "fails in another way"}


def sentence_on(newer: Newer) -> str:
    named = "The latest release" if newer.name == "latest" else "The nightly"
    if newer.tensorflow:
        named += f", TensorFlow {newer.tensorflow},"
    if newer.result == "untested":
        return f"{named} could not be tested."
    return f"{named} {VERBS[newer.result]}."
