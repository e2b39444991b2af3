"""For a script that fails its own check of a value: letting the good end take the place of its reference."""

import dataclasses

from tfmatrix.model.reduction import Candidate
from tfmatrix.model.timeline import Raised
from tfmatrix.shrinking import own_checks
from tfmatrix.shrinking.beginning import with_prelude
from tfmatrix.workflows.reduce.likeness import causes_among
from tfmatrix.workflows.reduce.oracle import Oracle
from tfmatrix.workflows.reduce.values import with_its_imports

SEEDING = "import tensorflow as tf\ntf.keras.utils.set_random_seed(0)"


def restated(oracle: Oracle, start: Candidate, raised: Raised) -> Candidate | None:
    """The script with a line that shows the checked value. The oracle then holds candidates to that value.

    None unless a look inside finds why the value differs, and both ends draw the same numbers.
    """
    _, _, line = raised.where.rpartition(":")
    if not line.isdecimal():
        return None
    for source in own_checks.restatements(start.source, int(line)):
        for each in (source, with_prelude(source, SEEDING)):
            candidate = dataclasses.replace(start, source=with_its_imports(each))
            with oracle.runs_of(candidate) as runs:
                if not runs.values_apart():
                    break
                places = runs.places(compares=False)
            if not any(place.confirmed for place in places):
                return None
            if all(place.confirmed for place in places):
                oracle.shows_a_value = True
                oracle.causes = causes_among(places)
                return candidate
    return None


def with_a_check_again(oracle: Oracle, candidate: Candidate) -> Candidate:
    """One whose ends do not differ after all is left as it is, and so fails its confirmation."""
    with oracle.runs_of(candidate) as runs:
        values = runs.values_apart()
    if values is None:
        return candidate
    return dataclasses.replace(candidate, source=own_checks.as_a_check(candidate.source, *values))
