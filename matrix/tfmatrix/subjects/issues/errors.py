"""The errors that an issue reports."""

import re
from collections.abc import Sequence

from tfmatrix.model.issue import ReportedError
from tfmatrix.subjects.issues.passages import Passage
from tfmatrix.subjects.issues.scripts import Script

MOST_ERRORS = 5
LONGEST_MESSAGE = 8000
COLOUR = re.compile(r"\x1b?\[[0-9;]{1,12}m")
EXCEPTION = r"(?:\w{1,40}\.){0,8}(?P<name>[A-Z]\w{0,60}(?:Error|Exception)|Exception|StopIteration)"
EXCEPTION_LINE = re.compile(rf"(?P<indent>[\s>#]*|E +)`?{EXCEPTION}(?::\s*(?P<message>.*)|\s*$)")
EXCEPTION_IN_A_SENTENCE = re.compile(rf"\b{EXCEPTION}: (?P<message>[^`]+)")
FAILED_CHECK = re.compile(r"Check failed: .*")
SIGNALS = {
    "SIGSEGV": r"segmentation fault|segfault|SIGSEGV",
    "SIGABRT": r"aborted \(core dumped\)|^aborted$|abort trap|Fatal Python error: Aborted|SIGABRT",
    "SIGFPE": r"floating point exception|SIGFPE",
    "SIGILL": r"illegal instruction|SIGILL",
    "SIGBUS": r"bus error|SIGBUS",
}


def reported_errors(passages: Sequence[Passage], scripts: Sequence[Script]) -> tuple[ReportedError, ...]:
    """A pasted log is exact, so the reporter's own words count only where there is none."""
    in_logs: list[ReportedError] = []
    in_words: list[ReportedError] = []
    for passage in passages:
        outside_scripts = []
        for number, line in enumerate(passage.lines, passage.first_line):
            line = COLOUR.sub("", line)
            if not any(script.holds_line(number) for script in scripts):
                outside_scripts.append(line)
            elif "#" in line:
                in_words += _in_a_sentence(line.partition("#")[2])
        in_logs += _exceptions(outside_scripts, passage.is_code)
        if passage.is_code:
            in_logs += _crashes(outside_scripts)
        for line in outside_scripts:
            in_words += _in_a_sentence(line)
    return tuple(dict.fromkeys(in_logs or in_words))[-MOST_ERRORS:]


def _exceptions(lines: Sequence[str], is_code: bool) -> list[ReportedError]:
    """One that is indented further is a part of another's message."""
    matches = {number: found for number, line in enumerate(lines) if (found := EXCEPTION_LINE.fullmatch(line))}
    least_indent = min((len(found["indent"]) for found in matches.values()), default=0)
    errors = []
    for number, found in matches.items():
        if len(found["indent"]) > least_indent:
            continue
        message = found["message"] or ""
        if is_code and found["message"] is not None:
            message = "\n".join([message, *lines[number + 1 : number + 200]])
        errors.append(ReportedError(found["name"], message.strip("`\n ")[:LONGEST_MESSAGE]))
    return errors


def _crashes(lines: Sequence[str]) -> list[ReportedError]:
    text = "\n".join(line.strip() for line in lines)
    check = ""
    if checks := FAILED_CHECK.findall(text):
        check = checks[-1].strip("` ")[:LONGEST_MESSAGE]
    signals = [name for name, pattern in SIGNALS.items() if re.search(pattern, text, re.I | re.M)]
    if check and not signals:
        signals = ["SIGABRT"]
    return [ReportedError(name, check, is_crash=True) for name in signals]


def _in_a_sentence(line: str) -> list[ReportedError]:
    if found := EXCEPTION_IN_A_SENTENCE.search(line):
        return [ReportedError(found["name"], found["message"].strip()[:LONGEST_MESSAGE])]
    return _crashes([line])
