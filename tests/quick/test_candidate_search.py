"""The search of `reduce`, with a function in the place of the cells."""

import contextlib

import pytest

from tfmatrix.model.reduction import Candidate
from tfmatrix.shrinking import inlining, pruning
from tfmatrix.shrinking.edits import parse
from tfmatrix.shrinking.guards import Guard
from tfmatrix.workflows.reduce.oracle import Demand
from tfmatrix.workflows.reduce.search import Progress
from tfmatrix.workflows.reduce.syntax import minimise_syntax
from tfmatrix.workflows.reduce.trials import Trials

SCRIPT = "".join(f"print({number})\n" for number in range(60))


@contextlib.contextmanager
def searching(source, holds, width, folder):
    """Yields the search, and the list of the candidates that have run."""
    ran = []

    def check(candidate):
        ran.append(candidate.source)
        return holds(candidate.source)

    with contextlib.closing(Trials(check, width, folder / "candidates.txt")) as trials:
        yield Progress(Candidate(source), trials, Guard(source), lambda _: None), ran


def needs_two_lines(source):
    return "(7)" in source and "(41)" in source


@pytest.mark.parametrize("width", [1, 2, 8])
def test_only_the_needed_lines_stay_and_no_candidate_runs_twice(width, tmp_path):
    with searching(SCRIPT, needs_two_lines, width, tmp_path) as (progress, ran):
        progress.apply(pruning.statements(parse(SCRIPT)))
    assert progress.best.source == "print(7)\nprint(41)\n"
    assert len(ran) == len(set(ran)) < 60


def test_two_edits_that_each_hold_alone_are_not_both_taken_untried(tmp_path):
    source = "print(1)\nprint(2)\n"
    with searching(source, lambda text: "print" in text, 4, tmp_path) as (progress, _):
        progress.apply(pruning.statements(parse(source)), largest_group=1)
    assert progress.best.source.count("print") == 1


def test_a_resumed_search_remembers_its_answers(tmp_path):
    for _ in range(2):
        with searching(SCRIPT, needs_two_lines, 1, tmp_path) as (progress, ran):
            progress.apply(pruning.statements(parse(SCRIPT)))
    assert (progress.best.source, ran) == ("print(7)\nprint(41)\n", [])


@pytest.mark.parametrize("width", [1, 4])
def test_the_library_simplifies_expressions_on_several_cores(width, tmp_path):
    source = "print(abs(1 + 2), min([3, 41 * 5]) if 6 else 7)\n"
    with searching(source, lambda text: "41" in text, width, tmp_path) as (progress, _):
        minimise_syntax(progress)
    assert progress.best.source == "41\n"


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.9])
def test_a_candidate_that_fails_as_often_as_the_script_is_seldom_rejected(rate):
    demand = Demand.for_rate(rate)
    never = (1 - rate) ** demand.tries
    once = demand.tries * rate * (1 - rate) ** (demand.tries - 1)
    assert demand.failures == 2
    assert never + once < 0.1


def test_an_edit_that_python_cannot_write_down_ends_no_search(tmp_path):
    source = "end = '\\n'\nwidth = 2\nprint(f'{end}', width)\n"
    with searching(source, lambda _: True, 1, tmp_path) as (progress, _):
        progress.apply(inlining.variables(parse(source)))
    assert "width" not in progress.best.source


def test_the_message_of_a_check_is_not_simplified(tmp_path):
    source = "done = abs(2)\nassert done == 0, 'only {}'.format(done)\n"
    with searching(source, lambda text: "assert" in text and "only" in text, 1, tmp_path) as (progress, _):
        minimise_syntax(progress)
    assert progress.best.source.endswith("'only {}'.format(done)\n")
