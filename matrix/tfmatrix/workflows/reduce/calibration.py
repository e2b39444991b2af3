"""Before any edit: finding the quickest way of running the joined script that still shows its failure."""

import ast
import dataclasses
from collections.abc import Iterator

from tfmatrix.executors.candidates import Manner, Ran
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.reduction import Candidate
from tfmatrix.shrinking.edits import edited, nodes_in, parse, replacing, text_of
from tfmatrix.shrinking.warmth import early_variables
from tfmatrix.workflows.reduce.likeness import causes_among, fingerprint, place_of_a_hang
from tfmatrix.workflows.reduce.oracle import Demand, Oracle
from tfmatrix.workflows.reduce.own_check import restated

SHORT_STALLS = (2, 10)
LEAST_TIMEOUT = 20
TIMEOUT_FACTOR = 4
"""A candidate may take this many times as long as the script did, since others run beside it."""
MOST_MOVED_PATHS = 5


class NotReducible(Exception):
    """The text says why, and what to do."""


def calibrate(oracle: Oracle, start: Candidate, failure: Outcome, rate: float) -> Candidate:
    """Set the oracle's fields. Returns the candidate to begin with, which holds."""
    for end in filter(None, (oracle.bad, oracle.good)):
        end.import_under(early_variables(start.source))
    oracle.demand = Demand.for_rate(rate)
    ran = None
    for manner in _manners(oracle):
        oracle.manner = manner
        start, ran = _first_failure(oracle, start, failure)
        if _is_as_expected(oracle, ran, failure):
            oracle.manner = dataclasses.replace(manner, timeout=_timeout_after(ran, manner))
            if _settles(oracle, start, ran):
                return _held_to_its_cause(oracle, start, ran)
    assert ran
    joined = "Joined into one file, with no network and no writing outside its own folder"
    if _is_as_expected(oracle, ran, failure):
        raise NotReducible(f"{joined}, the script no longer tells the good end from the bad.")
    ending = f"ends in another way: {ran.outcome.message}" if ran.outcome.status != "pass" else "passes."
    raise NotReducible(f"{joined}, the script {ending}")


def _held_to_its_cause(oracle: Oracle, start: Candidate, ran: Ran) -> Candidate:
    """Where numbers are wrong, an edit could easily make them wrong for another reason."""
    raised = ran.seen.timeline.raised()
    if oracle.compares:
        with oracle.runs_of(start) as runs:
            oracle.causes = causes_among(runs.places(compares=True))
    elif oracle.good and raised and (raised.type == "AssertionError" or not raised.inside):
        return restated(oracle, start, raised) or start
    return start


def _manners(oracle: Oracle) -> Iterator[Manner]:
    options = oracle.plan.matrix.options
    stalls = [stall for stall in SHORT_STALLS if stall < options.stall]
    for stall in stalls:
        yield Manner(stall, options.timeout)
    if not stalls:
        yield Manner(options.stall, options.timeout)
    yield Manner(options.stall, options.timeout, fresh=True)


def _is_as_expected(oracle: Oracle, ran: Ran, failure: Outcome) -> bool:
    if oracle.compares:
        return ran.outcome.status == "pass"
    return ran.outcome.signature == failure.signature


def _first_failure(oracle: Oracle, start: Candidate, failure: Outcome) -> tuple[Candidate, Ran]:
    """A script that is refused a path of the host's, such as /tmp/logs, is given one in its own folder."""
    tries = oracle.demand.tries
    moved = 0
    while True:
        with oracle.runs_of(start) as runs:
            ran = runs.at(oracle.bad)
        if _is_as_expected(oracle, ran, failure):
            return start, ran
        tries -= ran.outcome.status == "pass"
        nearer = _with_paths_moved(start.source, ran.outcome.message)
        if nearer != start.source and moved < MOST_MOVED_PATHS:
            moved += 1
            start = dataclasses.replace(start, source=nearer)
        elif ran.outcome.status != "pass" or not tries:
            return start, ran


def _with_paths_moved(source: str, complaint: str) -> str:
    edits = []
    for node in nodes_in(parse(source), ast.Constant):
        path = node.value
        is_absolute = isinstance(path, str) and path.startswith("/") and path.strip("/")
        if is_absolute and isinstance(path, str) and "/".join(path.split("/")[:3]) in complaint:
            edits.append(replacing(node, repr("./" + path.strip("/").replace("/", "_"))))
    return text_of(edited(source, edits)) if edits else source


def _timeout_after(ran: Ran, manner: Manner) -> float:
    return min(manner.timeout, max(LEAST_TIMEOUT, TIMEOUT_FACTOR * ran.seen.seconds))


def _settles(oracle: Oracle, start: Candidate, ran: Ran) -> bool:
    """Whether the start holds, once the oracle knows what to look for."""
    if oracle.compares:
        oracle.shows_in_print = True
        if oracle.holds(start):
            return True
        oracle.shows_in_print = False
        return oracle.holds(start)
    oracle.wanted = fingerprint(ran.outcome, ran.seen, with_numbers=oracle.good is None)
    if oracle.wanted.numbers and oracle.holds(start):
        return True
    oracle.wanted = dataclasses.replace(oracle.wanted, numbers=())
    if ran.outcome.kind == Kind.HANG and oracle.good is None:
        with oracle.runs_of(start) as runs:
            oracle.hangs_at = place_of_a_hang(runs.at(oracle.bad, fresh=True).seen)
        if oracle.hangs_at is None:
            problem = "The script waits outside TensorFlow, and so would any candidate that had lost a line."
            raise NotReducible(f"{problem} Name an end that passes with --good.")
    return oracle.holds(start)
