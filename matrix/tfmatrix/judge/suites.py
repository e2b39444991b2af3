"""The outcome of each test of a pytest suite."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import ParseError

import junitparser
import msgspec

from tfmatrix.judge import checks, endings, silent
from tfmatrix.judge.blame import explained
from tfmatrix.judge.findings import Case, error
from tfmatrix.judge.rules.output import forbidden
from tfmatrix.judge.setting import Setting
from tfmatrix.model.attempt import Outcome, TestOutcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.signatures import signature_of
from tfmatrix.model.timeline import Raised, Timeline

MOST_DETAIL = 20_000


def judge_tests(seen: Observation, setting: Setting, folder: Path) -> tuple[list[TestOutcome], list[str]]:
    """The tests that this process settled, and the names of those that it never reached."""
    settled: dict[str, TestOutcome] = {}
    for test in _reported_tests(seen, setting, folder):
        # A test can be reported more than once, as when its teardown fails. Only a pass gives way to a later report.
        earlier = settled.get(test.name)
        if earlier is None or earlier.outcome.status == "pass":
            settled[test.name] = test

    running = seen.timeline.last("test")
    if running and running["name"] not in settled:
        settled[running["name"]] = _interrupted_test(running["name"], seen, setting)

    tests = [_checked_for_forbidden_output(test, seen) for test in settled.values()]
    unreached = [name for name in _collected(seen.timeline) if name not in settled]
    return tests, unreached


def _collected(timeline: Timeline) -> list[str]:
    collected = timeline.last("collected")
    if collected is None:
        return []
    return list(collected.get("tests", []))


def _reported_tests(seen: Observation, setting: Setting, folder: Path) -> Iterator[TestOutcome]:
    exceptions = _first_exceptions(seen.timeline)
    for event in seen.timeline.all("tested"):
        report = folder / Path(event["file"]).name
        for case in _read_cases(report):
            name = event["name"]
            if not name:
                name = _name_of_a_collection_failure(case, exceptions)
            raised = exceptions.get(name)
            outcome = explained(_outcome(case, raised), seen, setting, raised)
            yield TestOutcome(name, outcome, seconds=case.time or 0, detail=_detail(case))


def _first_exceptions(timeline: Timeline) -> dict[str, Raised]:
    """The first exception of each test, by its name."""
    exceptions = {}
    for event in reversed(timeline.all("test-exception")):
        exceptions[event["name"]] = msgspec.convert(event, Raised)
    return exceptions


def _read_cases(report: Path) -> list[junitparser.TestCase]:
    cases: list[junitparser.TestCase] = []
    try:
        for suite in junitparser.JUnitXml.fromfile(str(report)):
            cases += suite
    except (OSError, ParseError, junitparser.JUnitXmlError):
        return []
    return cases


def _name_of_a_collection_failure(case: junitparser.TestCase, exceptions: Mapping[str, Raised]) -> str:
    """What failed at collection has no test's name, so it takes that of its file."""
    if not case.name:
        return "collection"
    for path in exceptions:
        module = path.removesuffix(".py").replace("/", ".")
        if module.endswith(case.name):
            return path
    return str(case.name)


def _outcome(case: junitparser.TestCase, raised: Raised | None) -> Outcome:
    results = case.result
    if not results:
        return Outcome("pass")
    failures = [result for result in results if not isinstance(result, junitparser.Skipped)]
    if not failures:
        return _skipped(results[0].message)
    if raised is None:
        raised = Raised("Failed", _words_of(failures[0]))
    return endings.from_exception(raised)


def _skipped(reason: str | None) -> Outcome:
    if not reason:
        reason = "It failed, as expected (xfail)."
    return Outcome("skip", Kind.DECLINED, reason)


def _words_of(failure: junitparser.junitparser.Result) -> str:
    for words in (failure.message, failure.text):
        if words:
            return str(words)
    return ""


def _detail(case: junitparser.TestCase) -> str:
    texts = [result.text or "" for result in case.result]
    return "\n".join(texts)[-MOST_DETAIL:]


def _interrupted_test(name: str, seen: Observation, setting: Setting) -> TestOutcome:
    """The test that was running when the process ended takes that ending as its outcome."""
    ending = endings.from_ending(seen, setting.options)
    if seen.ending == "stopped":
        ending = endings.stopped_as_asked(seen.timeline)
    elif ending is None:
        ending = Outcome("fail", Kind.EXIT, "It ended pytest.", signature_of(Kind.EXIT, 0))
    without_step = dataclasses.replace(ending, step=None)
    outcome = explained(without_step, seen, setting, raised=None)
    return TestOutcome(name, outcome, seconds=seen.quiet_seconds)


def _checked_for_forbidden_output(test: TestOutcome, seen: Observation) -> TestOutcome:
    if test.outcome.status != "pass":
        return test
    # pytest prints a test's path from the working folder, and names it from the root of the project.
    path, separator, function = test.name.partition("::")
    own_part = PurePosixPath(path).name + separator + function
    for printed, line in seen.forbidden_in_tests.items():
        if printed.endswith(own_part):
            return dataclasses.replace(test, outcome=forbidden(line))
    return test


def of_the_whole(seen: Observation, setting: Setting, tests: Sequence[TestOutcome]) -> Outcome:
    """What no test accounts for. `seen` is the last run of pytest."""
    if not tests:
        return error(Kind.NOT_RUN, "pytest found or selected no tests.")
    outcomes = [test.outcome for test in tests]

    pytest_failed = seen.ending == "exit" and seen.exit_code
    no_test_failed = all(outcome.status in ("pass", "skip") for outcome in outcomes)
    if pytest_failed and no_test_failed:
        ending = endings.from_ending(seen, setting.options)
        assert ending
        return ending

    a_test_printed_it = any(outcome.kind == Kind.OUTPUT for outcome in outcomes)
    if seen.forbidden_line is not None and not a_test_printed_it:
        return forbidden(seen.forbidden_line)

    for finding in silent.inefficiencies(Case(seen, setting.cell.on_gpu), setting):
        if not finding.is_note and not finding.excuse:
            return finding.outcome

    unchecked = list(_unchecked(seen.timeline, setting.options))
    if unchecked:
        return checks.not_checked(" ".join(unchecked))
    return Outcome("pass")


def _unchecked(timeline: Timeline, options: Options) -> Iterator[str]:
    yield from checks.kinds_with_nothing_to_look_at(timeline, options)
    if Kind.SLOW in options.fail_on:
        yield "--fail-on slow does not time pytest suites. Run the slow part as a script."
    if options.loss:
        yield "--loss is not judged in pytest suites. Assert on the loss in a test, or use --fail-if."
