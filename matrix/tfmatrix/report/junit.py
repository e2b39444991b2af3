"""`junit.xml`: one suite for each set of axes, and one case for each scenario in it."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence

import junitparser

from tfmatrix.model.grid import Grid, Result
from tfmatrix.report.text import clean, one_line, settings, story

LOG_BYTES = 8000

LogReader = Callable[[Result, int], str]
"""Gives the end of a result's log, up to a number of bytes."""
Entry = junitparser.Failure | junitparser.Error | junitparser.Skipped


def render_junit(grid: Grid, log_of: LogReader) -> bytes:
    results_by_axes = defaultdict(list)
    for result in grid.cells:
        results_by_axes[tuple(result.axes.items())].append(result)
    document = junitparser.JUnitXml(one_line(grid.name or "tfmatrix"))
    for results in results_by_axes.values():
        document.append(_suite(results, log_of))  # `add_testsuite` would search every suite for one to merge with.
    document.update_statistics()
    del document._elem.attrib["skipped"]  # The schema allows it only on a suite.
    stream = io.BytesIO()
    document.write(stream, pretty=False)
    return stream.getvalue()


def _suite(results: Sequence[Result], log_of: LogReader) -> junitparser.TestSuite:
    axes = results[0].axes
    name = one_line(settings(axes))
    suite = junitparser.TestSuite(name)
    for key, value in axes.items():
        suite.add_property(one_line(key), one_line(value))
    suite.add_testcases([_case(result, name, log_of) for result in results])
    seconds = sum(result.seconds for result in results)
    suite.time = round(seconds, 3)
    return suite


def _case(result: Result, suite_name: str, log_of: LogReader) -> junitparser.TestCase:
    scenario = one_line(result.scenario)
    file = scenario.partition("::")[0]
    name = f"{scenario} [{suite_name}]"  # GitLab drops a case whose name it has seen.
    class_name = file.replace(".", "_")  # Jenkins splits a class name at its last dot.
    case = junitparser.TestCase(name, class_name, round(result.seconds, 3))
    entry = _entry(result)
    if entry is not None:
        entry.text = clean(_account(result, log_of))
        case.result = [entry]
    if result.basis or result.notes:
        remarks = filter(None, (result.basis, *result.notes))
        case.system_out = clean("\n".join(remarks))
    return case


def _entry(result: Result) -> Entry | None:
    """The element that says how a case did not pass. A known failure is skipped, so that it breaks no build."""
    message = f"{result.kind}: {result.message}"
    if result.control:
        message = f"control: {message}"
    message = one_line(message)
    if result.known:
        return junitparser.Skipped(one_line(f"known {message} ({result.known_reason})"), result.kind)
    if result.status == "pass":
        return None
    if result.status == "skip":
        return junitparser.Skipped(message, result.kind)
    if result.failed:
        return junitparser.Failure(message, result.kind)
    return junitparser.Error(message, result.kind)


def _account(result: Result, log_of: LogReader) -> str:
    lines = story(result)
    if result.status != "skip":
        log = result.detail or log_of(result, LOG_BYTES)
        if log.strip():
            lines += ["", "The end of the log:", log]
    return "\n".join(lines)
