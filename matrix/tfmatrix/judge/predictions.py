"""Whether a model that was loaded predicts what it did before it was saved."""

from dataclasses import dataclass

from tfmatrix.judge import arrays, checks
from tfmatrix.judge.findings import fault
from tfmatrix.judge.reported import Reported
from tfmatrix.judge.tolerance import Tolerance
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import ProbeEvent
from tfmatrix.util import units

EVERY_CALL_UP_TO = 4
"""Of one line's later calls the probe keeps only some, so the last that it kept need not be the last that was made."""
HOW_TO_PREDICT = "End both scripts with a prediction on the same inputs, or report one with tfmatrix_probe.array."
Pairs = list[tuple[ProbeEvent, ProbeEvent]]


@dataclass(frozen=True)
class Likeness:
    trouble: Outcome | None = None
    """A mismatch, or an error if nothing could be compared."""
    agreed: str = ""


def likeness(loaded: Reported, saved: Reported, tolerance: Tolerance, name: str) -> Likeness:
    """`name` is the saving cell's. Arrays that both scripts report by name take the place of their predictions."""
    pairs = _reported_by_name(loaded, saved)
    if pairs:
        return _compared(pairs, loaded, saved, tolerance, name)

    ours = _last_calls(loaded)
    theirs = _last_calls(saved)
    for calls, script in ((theirs, "saving"), (ours, "loading")):
        if not calls:
            return _unchecked(f"tfmatrix saw no prediction in the {script} script.")
    call_pairs = [(max(ours), max(theirs))]
    if ours.keys() == theirs.keys():
        call_pairs = [(call, call) for call in ours]
    elif max(*ours, *theirs) >= EVERY_CALL_UP_TO:
        return _unchecked("The two scripts end on loops of predictions that differ in length.")

    for our_call, their_call in call_pairs:
        our_outputs = ours[our_call]
        their_outputs = theirs[their_call]
        if len(our_outputs) != len(their_outputs):
            text = f"The prediction has {units.plural(len(our_outputs), 'output')}, and {len(their_outputs)} in {name}."
            return Likeness(fault(Kind.MISMATCH, text, where=our_outputs[0]["where"]))
        pairs += zip(our_outputs, their_outputs, strict=True)
    return _compared(pairs, loaded, saved, tolerance, name)


def _reported_by_name(loaded: Reported, saved: Reported) -> Pairs:
    return [(array, saved.arrays[key]) for key, array in loaded.arrays.items() if not key.where and key in saved.arrays]


def _last_calls(reported: Reported) -> dict[int, list[ProbeEvent]]:
    """The outputs of each call from the last line that predicts. Earlier lines may only have built the model."""
    predictions = [each for each in reported.timeline.all("array") if each["name"] == "prediction" and "where" in each]
    calls: dict[int, list[ProbeEvent]] = {}
    for prediction in predictions:
        if prediction["where"] == predictions[-1]["where"]:
            calls.setdefault(prediction["call"], []).append(prediction)
    return calls


def _compared(pairs: Pairs, loaded: Reported, saved: Reported, tolerance: Tolerance, name: str) -> Likeness:
    count = 0
    for ours, theirs in pairs:
        if mismatch := arrays.mismatch_of(ours, loaded, theirs, saved, tolerance, name):
            return Likeness(mismatch)
        count += min(len(loaded.values(ours)), len(saved.values(theirs)))
    if not count:
        return _unchecked("The predictions hold no numbers.")
    return Likeness(agreed=f"Predicts the same as {name}, in {units.plural(count, 'number')}.")


def _unchecked(problem: str) -> Likeness:
    return Likeness(checks.not_checked(f"{problem} So no prediction was compared. {HOW_TO_PREDICT}"))
