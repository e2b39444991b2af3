"""From the text of an issue to its scenarios."""

import sys
from collections.abc import Iterator
from pathlib import Path

from tfmatrix.model.issue import Issue
from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.issues.errors import reported_errors
from tfmatrix.subjects.issues.packages import needed_packages, packages_left_out
from tfmatrix.subjects.issues.passages import passages_of
from tfmatrix.subjects.issues.scripts import Script, choose_scripts
from tfmatrix.subjects.issues.versions import backends_spoken_of, reported_versions
from tfmatrix.subjects.kinds import script as script_kind
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import decoded, sha256_of, write_atomic

STANDARD_INPUT = "-"
SUFFIXES = (".md", ".markdown")
LONGEST_TEXT = 300_000
"""In bytes. GitHub takes 65,536 characters."""
MOST_LINES = 5000


def is_issue(word: str) -> bool:
    return word == STANDARD_INPUT or word.lower().endswith(SUFFIXES)


def read_issue(word: str, folder: Path) -> tuple[Issue, dict[str, Scenario]]:
    """The scripts are written into `folder`. It holds nothing else, so that cells get none of the user's files."""
    place = word
    if word == STANDARD_INPUT:
        place = "standard input"
    text = decoded(_read(word, place), place)
    try:
        return _taken_from(text, folder)
    except UserError as error:
        raise error.at(place) from None
    except RecursionError:
        raise UserError(f"{place}: Its code is nested too deeply to read.", "Run it as a script instead.") from None


def _read(word: str, place: str) -> bytes:
    try:
        if word == STANDARD_INPUT:
            data = sys.stdin.buffer.read(LONGEST_TEXT + 1)
        else:
            with open(word, "rb") as stream:
                data = stream.read(LONGEST_TEXT + 1)
    except OSError as error:
        raise UserError(f"Cannot read {place}: {error.strerror}.", "Check the path and its permissions.") from None
    if len(data) > LONGEST_TEXT or max(data.count(b"\n"), data.count(b"\r")) > MOST_LINES:
        problem = f"{place}: An issue's text may have {LONGEST_TEXT:,} bytes and {MOST_LINES:,} lines."
        raise UserError(problem, "Shorten its logs.")
    return data


def _taken_from(text: str, folder: Path) -> tuple[Issue, dict[str, Scenario]]:
    passages = passages_of(text)
    chosen = choose_scripts(passages)
    lines = [line for passage in passages for line in passage.lines]

    scenarios = {}
    codes = {}
    account: list[str] = []
    for number, script in enumerate(chosen.scripts, 1):
        name = "issue"
        if len(chosen.scripts) > 1:
            name = f"issue_{number}"
        codes[name] = script.code
        scenarios[name] = _scenario(name, codes[name], needed_packages(lines, codes[name]), folder)
        account.append(" ".join(_account_of(script, scenarios[name])))

    versions = reported_versions(passages, "\n".join(codes.values()))
    if not versions.backend and (backends := backends_spoken_of(passages)):
        flag = f"--env KERAS_BACKEND={','.join(['tensorflow', *backends])}"
        account.append(f"The text speaks of another backend of Keras. {flag} runs it there too.")
    errors = reported_errors(passages, chosen.scripts)
    return Issue(codes, versions, errors, (*account, *chosen.left_out)), scenarios


def _scenario(name: str, code: str, requires: tuple[str, ...], folder: Path) -> Scenario:
    """A `# /// script` block is not read, since it could name any address to install from."""
    path = folder / f"{name}.py"
    write_atomic(path, code)
    sources = {path.name: sha256_of(path)}
    return Scenario(name, script_kind.Script.name, path.name, str(folder), sources, requires=requires)


def _account_of(script: Script, scenario: Scenario) -> Iterator[str]:
    yield f"Script: {scenario.entry}, from {script.place}."
    yield from dict.fromkeys(change for snippet in script.snippets for change in snippet.changes)
    if script.added_imports:
        yield f"Added at its top: {'; '.join(script.added_imports)}."
    if scenario.requires:
        yield f"Installed for it: {', '.join(scenario.requires)}."
    if left_out := packages_left_out(script.code, scenario.requires):
        yield f"It also imports {', '.join(left_out)}, which --with can install."
