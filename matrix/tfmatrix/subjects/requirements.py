"""A project's requirements, from requirements files, inline metadata and `pip install` lines."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tfmatrix.model.packages import is_tensorflow
from tfmatrix.sources.settings import without_credentials
from tfmatrix.subjects.project_file import read_dependencies
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text, user_path
from tfmatrix.util.nesting import DEEPEST, parse_requirement, parse_toml

LONGEST_QUOTE = 200
REQUIREMENT_OPTIONS = ("-r", "--requirement")
CONSTRAINT_OPTIONS = ("-c", "--constraint")
INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "-f", "--find-links")
OTHER_OPTIONS_WITH_A_VALUE = (
    "--trusted-host",
    "--no-binary",
    "--only-binary",
    "-t",
    "--target",
    "--progress-bar",
    "--use-feature",
    "--use-deprecated",
    "--upgrade-strategy",
)
OPTION_JOINED_TO_ITS_VALUE = re.compile(r"(--[a-z-]+)=(.*)|(-[rce])(.+)")
OPTIONS_AFTER_A_REQUIREMENT = re.compile(r"\s--[a-z].*")
COMMENT = re.compile(r"(^|\s)#.*")
CONDA_PIN = re.compile(r"(?P<name>[\w.-]+)\s*=\s*(?P<version>[\w.]+)(=\w+)?")
NVIDIA_LIBRARY = re.compile(r"nvidia-.*-cu\d+")
INLINE_BLOCK = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)+?)# ///[ \t]*$", re.M)


@dataclass
class Requirements:
    """Collects requirements. TensorFlow and NVIDIA's libraries give way to the axes."""

    lines: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _constraints: dict[str, list[Requirement]] = field(default_factory=dict)
    _files_read: set[tuple[Path, bool]] = field(default_factory=set)
    """Each with whether it was read as constraints, since one file may be named in both ways."""
    _depth: int = 0

    def result(self) -> tuple[str, ...]:
        constrained = map(self._constrained, self.lines)
        return tuple(dict.fromkeys(constrained))

    def constraints(self) -> tuple[str, ...]:
        """Those that `result` does not already hold. Each applies only if something brings its package in."""
        always_required = {canonicalize_name(each.name) for each in map(Requirement, self.lines) if not each.marker}
        lines = []
        for name, constraints in self._constraints.items():
            for constraint in constraints:
                if name not in always_required or not _is_plain_range(constraint):
                    lines.append(str(constraint))
        return tuple(dict.fromkeys(lines))

    def add_file(self, path: Path, constraints: bool = False) -> None:
        reading = (path.resolve(), constraints)
        if reading in self._files_read:
            return
        self._files_read.add(reading)
        if path.suffix.lower() == ".toml":
            self._add_project_file(path, constraints)
        else:
            self._add_requirements_file(path, constraints)

    def add_arguments(self, words: list[str], folder: Path) -> None:
        """The arguments of `pip install`, or an option line of a requirements file."""
        remaining = _with_values_apart(words)
        for word in remaining:
            if word in REQUIREMENT_OPTIONS or word in CONSTRAINT_OPTIONS:
                path = user_path(next(remaining, ""), folder)
                # As in pip, the option alone decides, so `-r` in a file of constraints names real requirements.
                self._add_inner_file(path, constraints=word in CONSTRAINT_OPTIONS)
            elif word in INDEX_OPTIONS:
                address = without_credentials(next(remaining, ""))
                self.notes.append(f"{word} {address} is not used; set PIP_EXTRA_INDEX_URL to add an index.")
            elif word in OTHER_OPTIONS_WITH_A_VALUE:
                next(remaining, "")
            elif not word.startswith("-"):
                self.add(word)

    def add(self, text: str, constraint: bool = False) -> None:
        text = _with_a_name(text.strip())
        if text.startswith((".", "/")):
            self.notes.append(f"The local path {text} is not installed; the working folder is on the import path.")
            return
        requirement = _parse(text)
        name = canonicalize_name(requirement.name)
        limits_the_version = requirement.specifier or requirement.url
        if _is_chosen_by_the_axes(name):
            if limits_the_version:
                self.notes.append(f"{without_credentials(str(requirement))} gives way to the matrix's axes.")
        elif not constraint:
            self.lines.append(str(requirement))
        elif limits_the_version:
            requirement.extras = set()
            self._constraints.setdefault(name, []).append(requirement)

    def _constrained(self, line: str) -> str:
        requirement = Requirement(line)
        for constraint in self._constraints.get(canonicalize_name(requirement.name), ()):
            if _is_plain_range(constraint) and not requirement.url:
                requirement.specifier &= constraint.specifier
        return str(requirement)

    def _add_inner_file(self, path: Path, constraints: bool) -> None:
        """A file that another names. A device or a pipe might never end."""
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a file.", "Name a requirements file.")
        if self._depth >= DEEPEST:
            raise UserError(f"Files include one another more than {DEEPEST} deep.", "Join some of them.")
        self._depth += 1
        try:
            self.add_file(path, constraints)
        finally:
            self._depth -= 1

    def _add_requirements_file(self, path: Path, constraints: bool) -> None:
        for number, line in _whole_lines(read_text(path)).items():
            try:
                if line.startswith("-"):
                    self.add_arguments(_shell_words(line), path.parent)
                else:
                    self.add(OPTIONS_AFTER_A_REQUIREMENT.sub("", line), constraints)
            except UserError as error:
                raise error.at(f"{path}:{number}") from None

    def _add_project_file(self, path: Path, constraints: bool) -> None:
        dependencies = read_dependencies(path)
        try:
            for line in dependencies.lines:
                self.add(line, constraints)
            for file in dependencies.files:
                self._add_inner_file(file, constraints)
        except UserError as error:
            raise error.at(str(path)) from None


def _is_plain_range(constraint: Requirement) -> bool:
    """Such a constraint holds on every Python, and so can be made part of a requirement."""
    return not constraint.marker and not constraint.url


def inline_metadata(text: str, place: str) -> dict[str, Any]:
    """A script's PEP 723 block."""
    block = INLINE_BLOCK.search(text)
    if not block:
        return {}
    toml = re.sub(r"^# ?", "", block[1], flags=re.M)
    try:
        return parse_toml(toml)
    except ValueError as error:
        raise UserError(f"{place}: The `# /// script` block is not valid TOML: {error}.", "Correct it.") from None


def _whole_lines(text: str) -> dict[int, str]:
    """The lines without comments, joined where one ends in a backslash, by the number of the line that ends each."""
    whole_lines = {}
    beginning = ""
    written_lines = [*text.split("\n"), ""]  # The empty one ends a last line that has a backslash.
    for number, written in enumerate(written_lines, 1):
        line = beginning + COMMENT.sub("", written).strip()
        beginning = ""
        if line.endswith("\\"):
            beginning = line.removesuffix("\\") + " "
        elif line.strip():
            whole_lines[number] = line
    return whole_lines


def _shell_words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise UserError(f"Cannot read {line!r}: {error}.", "Close the quotation.") from None


def _with_values_apart(words: list[str]) -> Iterator[str]:
    """Gives `--constraint=a.txt` and `-ra.txt` as two words each."""
    for word in words:
        joined = OPTION_JOINED_TO_ITS_VALUE.fullmatch(word)
        if joined:
            yield from (part for part in joined.groups() if part)
        else:
            yield word


def _parse(text: str) -> Requirement:
    try:
        requirement = parse_requirement(text)
    except InvalidRequirement:
        fix = "Write it like numpy==1.26.4."
        if pin := CONDA_PIN.fullmatch(text):
            fix = f"Did you mean {pin['name']}=={pin['version']}?"
        raise UserError(f"{without_credentials(text)[:LONGEST_QUOTE]!r} is not a requirement.", fix) from None
    if requirement.url and requirement.url.startswith("file:"):
        requirement.url = None  # `pip freeze` in a conda environment writes the builder's own paths.
    return requirement


def _is_chosen_by_the_axes(name: str) -> bool:
    return is_tensorflow(name) or bool(NVIDIA_LIBRARY.fullmatch(name))


def _with_a_name(text: str) -> str:
    """pip takes a bare address; give it the name that a standard requirement needs."""
    if not re.match(r"[a-z+]+://", text):
        return text
    url, _, fragment = text.partition("#")
    named = f"{_package_at(url, fragment)} @ {url}"
    if subdirectory := re.search(r"subdirectory=[^&]+", fragment):
        return f"{named}#{subdirectory[0]}"
    return named


def _package_at(url: str, fragment: str) -> str:
    if egg := re.search(r"egg=([\w.-]+)", fragment):
        return egg[1]
    _, _, file_name = url.rstrip("/").rpartition("/")
    return re.split(r"\.git\b|@|-\d|\.zip|\.tar", file_name)[0]
