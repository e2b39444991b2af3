"""The outcome of each test of a pytest suite."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import ParseError

import junitparser
import msgspec

from tfmatrix.judge import attempt, checks, endings, silent
from tfmatrix.judge.attempt import Setting
from tfmatrix.model.attempt import Outcome, TestOutcome
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Raised


def judge_tests(seen: Observation, setting: Setting, folder: Path) -> tuple[list[TestOutcome], list[str]]:
    """The tests that this process settled, and the names of those that it never reached."""
    timeline = seen.timeline
    raised = {event["name"]: msgspec.convert(event, Raised) for event in reversed(timeline.all("test-exception"))}
    settled: dict[str, TestOutcome] = {}
    for event in timeline.all("tested"):
        for case in _cases(folder / Path(event["file"]).name):
            # What failed at collection has no test's name, so it takes that of its file.
            files = (name for name in raised if name.removesuffix(".py").replace("/", ".").endswith(case.name or "?"))
            name = event["name"] or next(files, case.name or "collection")
            outcome = _outcome(case, raised.get(name))
            if name not in settled or settled[name].outcome.status == "pass":
                outcome = attempt.explained(outcome, seen, setting, raised.get(name))
                detail = "\n".join(result.text or "" for result in case.result)
                settled[name] = TestOutcome(name, outcome, case.time or 0, detail[-20_000:])
    running = timeline.last("test")
    if running and running["name"] not in settled:
        ending = endings.from_ending(seen, setting.options) or Outcome("fail", "exit", "It ended pytest.", "exit 0")
        if seen.ending == "stopped":
            stopped = attempt.stopped_as_asked(timeline)
            ending = Outcome("pass", message=stopped, notes=(stopped,))
        outcome = attempt.explained(dataclasses.replace(ending, step=None), seen, setting, None)
        settled[running["name"]] = TestOutcome(running["name"], outcome, seen.quiet_seconds)
    for name, test in settled.items():
        if test.outcome.status == "pass" and (line := _forbidden_in(name, seen)) is not None:
            settled[name] = dataclasses.replace(test, outcome=attempt.forbidden(line))
    collected = (timeline.last("collected") or {}).get("tests", [])
    return list(settled.values()), [name for name in collected if name not in settled]


def _forbidden_in(name: str, seen: Observation) -> str | None:
    """pytest prints a test's path from the working folder, and names it from the root of the project."""
    path, separator, test = name.partition("::")
    own_part = PurePosixPath(path).name + separator + test
    return next((line for printed, line in seen.forbidden_in_tests.items() if printed.endswith(own_part)), None)


def of_the_whole(seen: Observation, setting: Setting, tests: Sequence[TestOutcome]) -> Outcome:
    """What no test accounts for. `seen` is the last run of pytest."""
    if not tests:
        return Outcome("error", "not-run", "pytest found or selected no tests.", "not-run")
    kinds = {test.outcome.kind for test in tests}
    if seen.exit_code and seen.ending == "exit" and all(test.outcome.status in ("pass", "skip") for test in tests):
        return endings.from_ending(seen, setting.options) or Outcome("pass")
    if seen.forbidden_line is not None and "output" not in kinds:
        return attempt.forbidden(seen.forbidden_line)
    for found in silent.inefficiencies(seen.timeline, setting.cell.on_gpu):
        if setting.fails_on(found.kind or ""):
            return found
    unchecked = list(checks.kinds_with_nothing_to_look_at(seen.timeline, setting.options))
    if "slow" in setting.options.fail_on:
        unchecked.append("--fail-on slow does not time pytest suites. Run the slow part as a script.")
    if setting.options.loss:
        unchecked.append("--loss is not judged in pytest suites. Assert on the loss in a test, or use --fail-if.")
    return checks.not_checked(" ".join(unchecked)) if unchecked else Outcome("pass")


def _cases(path: Path) -> list[junitparser.TestCase]:
    try:
        return [case for suite in junitparser.JUnitXml.fromfile(str(path)) for case in suite]
    except (OSError, ParseError, junitparser.JUnitXmlError):
        return []


def _outcome(case: junitparser.TestCase, raised: Raised | None) -> Outcome:
    results = sorted(case.result, key=lambda result: isinstance(result, junitparser.Skipped))
    if not results:
        return Outcome("pass")
    if isinstance(results[0], junitparser.Skipped):
        return Outcome("skip", "declined", results[0].message or "It failed, as expected (xfail).")
    return endings.from_exception(raised or Raised("Failed", results[0].message or results[0].text or ""))
