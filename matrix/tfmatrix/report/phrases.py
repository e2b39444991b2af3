"""The English of an explanation: what a scenario does, and under which condition."""

from collections.abc import Sequence

from tfmatrix.model import signatures
from tfmatrix.model.crossload import SAVED_BY
from tfmatrix.model.grid import Result
from tfmatrix.model.kinds import Kind
from tfmatrix.model.selectors import is_versioned
from tfmatrix.report.conditions import ABSENT, Conditions, Term
from tfmatrix.report.text import axis_name, short_key
from tfmatrix.util import versions


def statement(failing: Sequence[Result], when: Sequence[Term], conditions: Conditions, cell_count: int) -> str:
    """Such as `fit hangs when device=gpu and batch=32.`"""
    if any(when):
        condition = "; or ".join(_term_phrase(term, conditions) for term in when)
    elif cell_count == 1:
        condition = "in the one cell that ran"
    else:
        condition = f"in all {cell_count:,} cells that ran"
    sentence = f"{_subject_and_verb(failing)} {condition}"
    if all(cell.control for cell in failing):
        return f"{sentence} (a control, caused on purpose)."
    return f"{sentence}."


def statement_without_a_rule(failing: Sequence[Result], cell_count: int) -> str:
    share = f"{len(failing):,} of {cell_count:,} cells"
    return f"{_subject_and_verb(failing)} in {share}, which no short rule on the axes picks out."


def listed(words: Sequence[str], conjunction: str) -> str:
    """Such as `a, b and c`."""
    *leading, last = words
    if not leading:
        return last
    return f"{', '.join(leading)} {conjunction} {last}"


def _subject_and_verb(failing: Sequence[Result]) -> str:
    scenario = failing[0].scenario
    verb = _verb(failing[0])
    are_flaky = [cell.status == "flaky" for cell in failing]
    if all(are_flaky):
        return f"{scenario} sometimes {verb}"
    if any(are_flaky):
        return f"{scenario} {verb}, in some cells only sometimes,"
    return f"{scenario} {verb}"


def _verb(result: Result) -> str:
    try:
        kind = Kind(result.kind or "")
    except ValueError:  # A later release may have written the grid.
        return "fails"
    if kind is Kind.EXCEPTION:
        class_name = _exception_class(result)
        if class_name.isidentifier():
            return f"raises {class_name}"
    if kind is Kind.MISMATCH and result.reference and SAVED_BY in result.axes:
        return "predicts otherwise than the saved model did"
    if kind is Kind.MISMATCH and result.reference:  # Which of two cells is right, a comparison cannot say.
        return "differs from its reference"
    if kind is Kind.CRASH:
        signal_name = signatures.particular_of(result.signature)
        if signal_name:
            return f"{kind.traits.verb} with {signal_name}"
    return kind.traits.verb


def _exception_class(result: Result) -> str:
    if result.raised:
        return result.raised
    return signatures.exception_type(result.signature)  # The first release kept the class only there.


def _term_phrase(term: Term, conditions: Conditions) -> str:
    """Such as `on the RTX 2080 Ti with TensorFlow 1.13.1 and CUDA 10.0`, or `when device=gpu and batch=32`."""
    parts = []
    releases = []
    settings = []
    for key, values in term.items():
        is_always_present = ABSENT not in values
        if key == "gpu" and is_always_present:
            parts.append(f"on the {listed(values, 'or')}")
        elif is_versioned(key) and is_always_present:
            span = _versions_phrase(values, conditions.tried(key))
            releases.append(f"{axis_name(key)} {span}")
        else:
            settings.append(f"{short_key(key)}={listed(values, 'or')}")
    if releases:
        parts.append(f"with {listed(releases, 'and')}")
    if settings:
        parts.append(f"when {listed(settings, 'and')}")
    return " ".join(parts)


def _versions_phrase(values: Sequence[str], tried: Sequence[str]) -> str:
    """Three or more versions with none tried between them read as a range."""
    ascending = sorted(tried, key=versions.natural)
    start = ascending.index(values[0])
    neighbours = ascending[start : start + len(values)]
    if len(values) > 2 and neighbours == list(values):
        return f"from {values[0]} to {values[-1]} (all {len(values)} tried)"
    return listed(values, "or")
