"""A project's requirements, from the files that describe environments, inline metadata and `pip install` lines."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tfmatrix.model.packages import is_tensorflow
from tfmatrix.resolve.local import local_requirement
from tfmatrix.sources.settings import without_credentials
from tfmatrix.subjects.listings.formats import read_listing
from tfmatrix.subjects.listings.listing import AxisLine
from tfmatrix.subjects.listings.locks import is_lock
from tfmatrix.subjects.listings.pasted import without_the_terminal
from tfmatrix.subjects.project_file import read_dependencies
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text, user_path
from tfmatrix.util.nesting import DEEPEST, parse_requirement, parse_toml
from tfmatrix.util.resources import table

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
CONDA_PIN = re.compile(r"(?P<name>[\w.-]+)\s*=\s*(?P<version>[\w.]+)(=\w+)?")
NVIDIA_LIBRARY = re.compile(r"nvidia-.*-cu\d+")
AXES_OF_NVIDIA_LIBRARIES = {"nvidia-cuda-runtime": "cuda", "nvidia-cudnn": "cudnn"}
EDITABLE = re.compile(r"(?:-e\s*|--editable[\s=]+)(?P<target>.+)")
LOCAL_PATH = re.compile(r"[./\\~].*|[A-Za-z]:[/\\].*|file:.*|[\w.-]+[/\\][^@]*|[^@\s]+\.(?:whl|tar\.gz|zip)", re.DOTALL)
REMOTE_ADDRESS = re.compile(r"(?!file:)[a-z+]+://")
EXTRAS = re.compile(r"(?P<path>.*?)(?P<extras>\[[\w,. -]*\])?", re.DOTALL)
VERSION_IN_A_FILE_NAME = re.compile(r"-(\d+(?:\.\d+)+(?:rc\d+|\.dev\d+)?)[^/]*\.whl")
INLINE_BLOCK = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)+?)# ///[ \t]*$", re.M)


@dataclass
class Requirements:
    """Collects requirements. TensorFlow and NVIDIA's libraries give way to the axes."""

    lines: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_an_environment: bool = False
    """The user named these files, so their local packages are installed, and their versions go to `axis_lines`."""
    axis_lines: list[AxisLine] = field(default_factory=list)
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
        text = without_the_terminal(read_text(path))
        if path.suffix.lower() == ".toml" and not is_lock(text):
            self._add_project_file(path, constraints)
        else:
            self._add_listing(text, path, constraints)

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

    def add(self, text: str, constraint: bool = False, folder: Path = Path()) -> None:
        """A relative path starts from `folder`, or else from the current one."""
        text = text.strip()
        if LOCAL_PATH.fullmatch(text) and not REMOTE_ADDRESS.match(text):
            self._add_local(text, folder)
            return
        requirement = _parse(_with_a_name(text))
        name = canonicalize_name(requirement.name)
        if re.fullmatch(table("packages")["names"]["other_systems"], name):
            if not requirement.marker:  # With one, the line itself says where it applies.
                self.notes.append(f"{_shown(requirement)} is left out: it is for Windows or macOS.")
        elif _is_chosen_by_the_axes(name):
            self._add_to_the_axes(requirement)
        else:
            self._add_package(requirement, constraint)

    def _add_package(self, requirement: Requirement, constraint: bool) -> None:
        if requirement.url and requirement.url.startswith("file:"):
            if not constraint and self._install(_path_in(requirement.url), _extras_of(requirement)):
                return
            requirement = self._from_the_index(requirement)
        if not constraint:
            self.lines.append(str(requirement))
        elif requirement.specifier or requirement.url:
            requirement.extras = set()
            self._constraints.setdefault(canonicalize_name(requirement.name), []).append(requirement)

    def _from_the_index(self, requirement: Requirement) -> Requirement:
        """`pip freeze` in a conda environment writes the builder's own paths in place of versions."""
        requirement.specifier = _versions_of(requirement)
        requirement.url = None
        taken = f"{requirement} is taken from the index"
        if not requirement.specifier:
            taken += ", at a version that the line does not give"
        self.notes.append(f"{requirement.name} was installed from a file of another machine, so {taken}.")
        return requirement

    def _add_to_the_axes(self, requirement: Requirement) -> None:
        name = canonicalize_name(requirement.name)
        written = _shown(requirement)
        if not self.is_an_environment:
            if requirement.specifier or requirement.url:
                self.notes.append(f"{written} gives way to the matrix's axes.")
            return
        library, _, _ = name.rpartition("-")
        axis = "tensorflow" if is_tensorflow(name) else AXES_OF_NVIDIA_LIBRARIES.get(library)
        if axis is None:
            self.notes.append(f"{written} is left out: the cuda axis chooses NVIDIA's libraries.")
            return
        allowed = _versions_of(requirement)
        if requirement.url and not allowed:
            self.notes.append(f"{written} gives no version, so the matrix's axes choose one.")
            return
        self.axis_lines.append(AxisLine(axis, allowed, written, str(requirement.marker or "")))

    def _add_local(self, text: str, folder: Path) -> None:
        parts = EXTRAS.fullmatch(text)
        assert parts
        written = _path_in(parts["path"])
        wheel_of, _, _ = Path(written).name.partition("-")
        if written.endswith(".whl") and is_tensorflow(wheel_of):
            self._add_to_the_axes(_parse(f"{wheel_of} @ file:{quote(written)}"))
        elif not self.is_an_environment or Path(written) == Path():
            self.notes.append(f"The local path {text} is not installed; the working folder is on the import path.")
        elif not self._install(written, parts["extras"] or "", folder):
            self.notes.append(f"The local path {text} is left out: this machine has no package there.")

    def _install(self, written: str, extras: str, folder: Path = Path()) -> bool:
        """Whether there is a package to install at that path."""
        if not self.is_an_environment:
            return False
        for start in (folder, Path()):
            if line := local_requirement(user_path(written, start), extras):
                self.lines.append(str(_parse(line)))
                return True
        return False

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

    def _add_listing(self, text: str, path: Path, constraints: bool) -> None:
        listing = read_listing(text, str(path))
        self.notes += listing.notes
        self.axis_lines += listing.axis_lines
        for place, line in listing.lines.items():
            try:
                self._add_line(line, path.parent, constraints)
            except UserError as error:
                raise error.at(f"{path}:{place}") from None

    def _add_line(self, line: str, folder: Path, constraints: bool) -> None:
        if editable := EDITABLE.fullmatch(line):
            target = OPTIONS_AFTER_A_REQUIREMENT.sub("", editable["target"])
            self.add(_as_a_path_or_address(target.strip("'\"")), folder=folder)
        elif line.startswith("-"):
            self.add_arguments(_shell_words(line), folder)
        else:
            self.add(OPTIONS_AFTER_A_REQUIREMENT.sub("", line), constraints, folder)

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
    return requirement


def _shown(requirement: Requirement) -> str:
    """For a note, which has no need of the marker or of a folder on someone's machine."""
    if not requirement.url:
        return f"{requirement.name}{requirement.specifier}"
    if requirement.url.startswith("file:"):
        return f"{requirement.name} @ {Path(_path_in(requirement.url)).name}"
    return f"{requirement.name} @ {without_credentials(requirement.url)}"


def _versions_of(requirement: Requirement) -> SpecifierSet:
    if in_the_name := VERSION_IN_A_FILE_NAME.search(requirement.url or ""):
        return SpecifierSet(f"=={in_the_name[1]}")
    return requirement.specifier


def _extras_of(requirement: Requirement) -> str:
    if not requirement.extras:
        return ""
    return f"[{','.join(requirement.extras)}]"


def _path_in(text: str) -> str:
    """The path that a `file:` address or a Windows path means."""
    if text.startswith("file:"):
        path, _, _fragment = re.sub(r"^file:(//)?", "", text).partition("#")
        text = unquote(path)
    return text.replace("\\", "/")


def _as_a_path_or_address(target: str) -> str:
    """After `-e`, a bare word is a folder."""
    if LOCAL_PATH.fullmatch(target) or "@" in target or REMOTE_ADDRESS.match(target):
        return target
    return f"./{target}"


def _is_chosen_by_the_axes(name: str) -> bool:
    return is_tensorflow(name) or bool(NVIDIA_LIBRARY.fullmatch(name))


def _with_a_name(text: str) -> str:
    """pip takes a bare address; give it the name that a standard requirement needs."""
    if not REMOTE_ADDRESS.match(text):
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
