"""`junit.xml`: one suite for each set of axes, and one case for each scenario in it."""

import io
from collections import defaultdict
from collections.abc import Callable

import junitparser

from tfmatrix.model.grid import Grid, Result
from tfmatrix.report.text import clean, one_line, settings, story

LOG_BYTES = 8000


def render_junit(grid: Grid, log_of: Callable[[Result, int], str]) -> bytes:
    suites: dict[tuple[tuple[str, str], ...], list[Result]] = defaultdict(list)
    for result in grid.cells:
        suites[tuple(result.axes.items())].append(result)
    document = junitparser.JUnitXml(one_line(grid.name or "tfmatrix"))
    for axes, results in suites.items():
        name = one_line(settings(dict(axes)))
        suite = junitparser.TestSuite(name)
        for key, value in axes:
            suite.add_property(one_line(key), one_line(value))
        suite.add_testcases([_case(result, name, log_of) for result in results])
        suite.time = round(sum(result.seconds for result in results), 3)
        document.append(suite)  # add_testsuite would search every suite for one to merge with
    document.update_statistics()
    del document._elem.attrib["skipped"]  # the schema allows it only on a suite
    stream = io.BytesIO()
    document.write(stream, pretty=False)
    return stream.getvalue()


def _case(result: Result, axes: str, log_of: Callable[[Result, int], str]) -> junitparser.TestCase:
    # Jenkins splits a class name at its last dot, and GitLab drops a case whose name it has seen.
    scenario = one_line(result.scenario)
    case = junitparser.TestCase(
        f"{scenario} [{axes}]", scenario.partition("::")[0].replace(".", "_"), round(result.seconds, 3)
    )
    lines = story(result)
    message = one_line(f"{'control: ' if result.control else ''}{result.kind}: {result.message}")
    entry: junitparser.Failure | junitparser.Error | junitparser.Skipped | None = None
    if result.known:
        entry = junitparser.Skipped(one_line(f"known {message} ({result.known_reason})"), result.kind)
    elif result.status == "skip":
        entry = junitparser.Skipped(message, result.kind)
    elif result.status != "pass":
        entry = (junitparser.Failure if result.failed else junitparser.Error)(message, result.kind)
    if entry is not None:
        log = "" if result.status == "skip" else result.detail or log_of(result, LOG_BYTES)
        entry.text = clean("\n".join([*lines, *(["", "The end of the log:", log] if log.strip() else [])]))
        case.result = [entry]
    if result.basis or result.notes:
        case.system_out = clean("\n".join(filter(None, (result.basis, *result.notes))))
    return case
