"""Running a candidate to learn which values its expressions have."""

import dataclasses

from tfmatrix.model.reduction import Candidate
from tfmatrix.shrinking import generating, names
from tfmatrix.shrinking.beginning import with_prelude
from tfmatrix.shrinking.edits import parse
from tfmatrix.shrinking.recording import Recording
from tfmatrix.workflows.reduce.oracle import Oracle


def record(oracle: Oracle, candidate: Candidate) -> Recording:
    """The run may end in any way. What it reported until then only suggests edits, which are all tried."""
    recording = Recording(candidate.source)
    with oracle.runs_of(dataclasses.replace(candidate, source=recording.script())) as runs:
        recording.read(runs.at(oracle.bad).seen.timeline.all("value"))
        if oracle.good:
            good = runs.at(oracle.good, stall=oracle.patience_at_the_good_end)
            recording.read_further(good.seen.timeline.all("value"))
    return recording


def with_its_imports(source: str) -> str:
    """Generated arrays need NumPy, which the script may never have imported."""
    tree = parse(source)
    missing = names.used_names(tree) - set(names.bound_anywhere(tree))
    imports = [line for name, line in generating.IMPORTS.items() if name in missing]
    return with_prelude(source, "\n".join(imports)) if imports else source
