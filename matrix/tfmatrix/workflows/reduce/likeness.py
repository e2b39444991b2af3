"""Whether a candidate fails as the user's script did, and not through a fault that an edit wrote."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tfmatrix.judge.endings import FATAL_LOG_LINE
from tfmatrix.judge.hangs import SPINNING_CORES
from tfmatrix.judge.signatures import without_particulars
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Timeline
from tfmatrix.model.why import Place
from tfmatrix.watch.stacks import TENSORFLOW_FILE

NEVER_REDUCED = (Kind.SLOW, Kind.TIMEOUT, Kind.STARVED, Kind.LEAK, Kind.OOM)
"""These are a matter of how much work a script does, which is what a reduction takes away."""
NUMBER = re.compile(r"(?<![\w.:/])(?<!line )\d+(?![\w/]|\.\d)")
"""A whole number that is no part of a name, a path or a place in the code."""
INNERMOST_FRAME = re.compile(r'File "(?P<file>[^"]*)", line \d+ in (?P<function>\S+)')


@dataclass(frozen=True)
class Fingerprint:
    signature: str
    detail: str
    """What the signature leaves out: the function that raised, or the check that failed before a crash."""
    numbers: tuple[str, ...] = ()
    """Those of its message. Without a good end, they keep an edit from writing another mismatch of sizes."""


def fingerprint(outcome: Outcome, seen: Observation, with_numbers: bool) -> Fingerprint:
    detail = ""
    raised = seen.timeline.raised()
    if outcome.kind == Kind.CRASH:
        detail = without_particulars("".join(FATAL_LOG_LINE.findall(seen.output)[-1:]))
    elif outcome.kind == Kind.IMPORT:
        # Any script gets this verdict where TensorFlow does not import, even one that no longer tries to.
        detail = "tried" if seen.timeline.all("importing") else ""
    elif outcome.kind == Kind.EXCEPTION and raised:
        detail = "in a library" if raised.inside else "in the script"
        if with_numbers:
            return Fingerprint(outcome.signature, detail, tuple(NUMBER.findall(outcome.message)))
    return Fingerprint(outcome.signature, detail)


@dataclass(frozen=True)
class Cause:
    """What is left of a place that `why` finds, once edits have renamed its layer and moved its line."""

    stage: str
    fused: bool


def causes_among(places: Iterable[Place]) -> tuple[Cause, ...]:
    """The earliest comes first."""
    return tuple(dict.fromkeys(Cause(place.stage, place.fused) for place in places if place.confirmed))


def has_the_same_cause(places: Iterable[Place], wanted: tuple[Cause, ...]) -> bool:
    """The first cause must stay. The others may go, but no new one may come."""
    found = set(causes_among(places))
    return wanted[0] in found and found <= set(wanted)


def place_of_a_hang(seen: Observation) -> tuple[object, ...] | None:
    """Where a fresh process was stuck. None unless that is in TensorFlow, or in waiting for a child that is."""
    stuck = seen.stuck
    frame = INNERMOST_FRAME.search(stuck.main_stack) if stuck else None
    if not stuck or not frame:
        return None
    if not stuck.children_in_tensorflow and not TENSORFLOW_FILE.search(frame["file"]):
        return None
    is_spinning = (stuck.cores or 0) > SPINNING_CORES
    return frame["function"], is_spinning, bool(stuck.children_in_tensorflow)


def why_a_good_end_is_needed(outcome: Outcome, timeline: Timeline) -> str:
    """Empty for a failure that comes from inside a library, which no careless edit is likely to imitate."""
    raised = timeline.raised()
    if outcome.kind in (Kind.CRASH, Kind.HANG, Kind.IMPORT, Kind.NAN):
        return ""
    if outcome.kind == Kind.EXCEPTION and raised:
        if raised.inside or raised.package:
            return ""
        return f"The script raises this {raised.type} itself"
    return f"The verdict is {outcome.kind}"
