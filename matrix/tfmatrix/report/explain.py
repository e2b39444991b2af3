"""For each failure in a grid, a sentence that says when it occurs."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Sequence

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.crossload import EVEN_AT_HOME
from tfmatrix.model.grid import Explanation, Result
from tfmatrix.model.keras_versions import first_with_keras_3, has_keras_3
from tfmatrix.model.selectors import axis_order
from tfmatrix.report import phrases
from tfmatrix.report.commands import StoredRequests
from tfmatrix.report.conditions import ABSENT, CellSet, Conditions, Term, holds
from tfmatrix.report.layout import axes_of
from tfmatrix.report.separation import FOLLOWERS, Failure, followers_last, separation
from tfmatrix.report.text import one_line
from tfmatrix.util import versions

MOST_FAILURES = 50
"""Of each scenario's distinct failures, only this many of the commonest are explained."""
CUDA_AXES = ("cuda", "cudnn")
KERAS_CHANGES = "Keras changes there too: from TensorFlow {first} on, tf.keras is Keras 3 and no longer Keras 2."
SET_KERAS = frozenset({"keras", AxisGroup.VARIABLE.key("TF_USE_LEGACY_KERAS")})
"""With one of these axes, a cell's Keras does not follow from its TensorFlow."""
DIFFERS_AT_HOME = (
    "{scenario} predicts otherwise than the saved model did, even in the environment that saved it. "
    "Check that both scripts predict on the same inputs."
)
NO_REQUESTS = StoredRequests({})


def explain(results: Sequence[Result], requests: StoredRequests = NO_REQUESTS) -> tuple[Explanation, ...]:
    """Probes get none. They were chosen by a search, so what their axes have in common is no evidence."""
    explanations = []
    of_grids = [result for result in results if not requests.is_a_probe(result)]
    for every_cell in _by_scenario(of_grids):
        # Errors and skips say nothing of a scenario, so they take no part.
        cells = [cell for cell in every_cell if cell.failed or cell.status == "pass"]
        skipped = [cell for cell in every_cell if cell.status == "skip"]
        failures = _commonest_failures(cells)
        if not failures:
            continue
        keys = _axes_by_preference(cells)
        conditions = Conditions([cell.axes for cell in cells], keys)
        for failure in failures:
            explanations.append(_explanation(conditions, cells, failure, skipped, requests))
    return tuple(explanations)


def _by_scenario(results: Sequence[Result]) -> list[list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.scenario].append(result)
    return list(groups.values())


def _axes_by_preference(cells: Sequence[Result]) -> list[str]:
    """The axes that a statement may use. Of two that say the same, it uses the earlier."""
    keys = followers_last(axes_of(cells))
    on_a_card = [cell for cell in cells if cell.axes.get("device") == "gpu"]
    for key in CUDA_AXES:
        values = {cell.axes.get(key, ABSENT) for cell in on_a_card}
        if key not in keys or ABSENT not in values:
            continue
        # JAX and PyTorch bring their own CUDA, so here its presence only tells which backend a cell has.
        keys.remove(key)
        releases = values - {ABSENT}
        if len(releases) > 1:
            keys.append(key)
    return keys


def _commonest_failures(cells: Sequence[Result]) -> list[CellSet]:
    """For each way of failing, the cells that failed in that way."""
    failures: dict[tuple[str | None, str], CellSet] = defaultdict(int)
    for number, cell in enumerate(cells):
        if cell.failed:
            failures[cell.kind, cell.signature] |= 1 << number
    commonest_first = sorted(failures.values(), key=int.bit_count, reverse=True)
    return commonest_first[:MOST_FAILURES]


def _explanation(
    conditions: Conditions,
    cells: Sequence[Result],
    failure: CellSet,
    skipped: Sequence[Result],
    requests: StoredRequests,
) -> Explanation:
    failing = [cell for number, cell in enumerate(cells) if holds(failure, number)]
    others = [cell for number, cell in enumerate(cells) if not holds(failure, number)]
    if all(cell.message.endswith(EVEN_AT_HOME) for cell in failing):
        listed = _without_a_rule(conditions, failing, len(cells))
        return dataclasses.replace(listed, text=DIFFERS_AT_HOME.format(scenario=listed.scenario))
    terms = conditions.find(failure)
    if terms is None:
        return _without_a_rule(conditions, failing, len(cells))

    terms = [_without_absent_cuda(term, conditions) for term in terms]
    confounded = _add_confounded_axes(conditions, terms)
    when = tuple(_in_reading_order(term, conditions) for term in terms)
    sentences = [phrases.statement(failing, when, conditions, len(cells))]
    if any(_turns_with_keras(term, conditions) for term in terms):
        sentences.append(KERAS_CHANGES.format(first=first_with_keras_3()))
    first_command = ""
    for group in confounded:
        advice = separation(group, Failure(failing, others, skipped), requests)
        sentences.append(advice.sentence)
        if not first_command:
            first_command = advice.command

    first = failing[0]
    return Explanation(
        scenario=first.scenario,
        kind=first.kind or "",
        when=when,
        text=one_line(" ".join(sentences)),
        signature=first.signature,
        confounded=confounded,
        separate=first_command,
    )


def _turns_with_keras(term: Term, conditions: Conditions) -> bool:
    """Whether the failure begins or ends between the last TensorFlow with Keras 2 and the first with Keras 3."""
    if "tensorflow" not in term or not SET_KERAS.isdisjoint(conditions.keys):
        return False
    tried = sorted(filter(versions.try_parse, conditions.tried("tensorflow")), key=versions.natural)
    for older, newer in itertools.pairwise(tried):
        if has_keras_3(newer) and not has_keras_3(older):
            return (older in term["tensorflow"]) != (newer in term["tensorflow"])
    return False


def _without_a_rule(conditions: Conditions, failing: Sequence[Result], cell_count: int) -> Explanation:
    """Where no condition is short, `when` lists the failing cells one by one."""
    when = []
    for cell in failing:
        term: Term = {key: (cell.axes.get(key, ABSENT),) for key in conditions.keys}
        when.append(term)
    first = failing[0]
    return Explanation(
        scenario=first.scenario,
        kind=first.kind or "",
        when=tuple(when),
        text=one_line(phrases.statement_without_a_rule(failing, cell_count)),
        signature=first.signature,
    )


def _without_absent_cuda(term: Term, conditions: Conditions) -> Term:
    """That a cell has no CUDA of its own goes without saying, where the rest of the term picks the same cells."""
    shorter = dict(term)
    for key in CUDA_AXES:
        if term.get(key) == (ABSENT,):
            del shorter[key]
    if conditions.covered(shorter) == conditions.covered(term):
        return shorter
    return term


def _add_confounded_axes(conditions: Conditions, terms: list[Term]) -> tuple[tuple[str, ...], ...]:
    """Add to each term the axes that are as much to blame as its own. Returns each group that moved together."""
    groups = []
    for term in terms:
        for key in list(term):
            stand_ins = conditions.moved_with(key, term)
            group = (key, *stand_ins)
            if stand_ins and group not in groups:
                groups.append(group)
            for other in stand_ins:
                if other not in FOLLOWERS:
                    term[other] = conditions.values_in(other, conditions.covered(term))
    return tuple(groups)


def _in_reading_order(term: Term, conditions: Conditions) -> Term:
    ordered = {}
    for key in sorted(conditions.keys, key=axis_order):
        if key in term:
            ordered[key] = tuple(sorted(term[key], key=versions.natural))
    return ordered
