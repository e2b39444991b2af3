"""A project's requirements, from requirements files, inline metadata and `pip install` lines."""

import re
import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tfmatrix.model.packages import is_tensorflow
from tfmatrix.sources.settings import without_credentials
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text, user_path

OPTIONS_WITH_A_VALUE = (
    *("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--trusted-host", "--no-binary"),
    *("--only-binary", "-t", "--target", "--progress-bar", "--use-feature", "--use-deprecated", "--upgrade-strategy"),
)
INLINE = re.compile(r"^# /// script[ \t]*\n((?:#(?: .*)?\n)+?)# ///[ \t]*$", re.M)


@dataclass
class Requirements:
    """Collects requirements. TensorFlow and NVIDIA's libraries give way to the axes."""

    lines: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _constraints: dict[str, Requirement] = field(default_factory=dict)
    _seen: set[Path] = field(default_factory=set)

    def result(self) -> tuple[str, ...]:
        parsed = [Requirement(line) for line in self.lines]
        for each in parsed:
            if not each.url and (constraint := self._constraints.get(canonicalize_name(each.name))):
                each.specifier &= constraint.specifier
        return tuple(dict.fromkeys(map(str, parsed)))

    def add_file(self, path: Path, constraints: bool = False) -> None:
        if path.resolve() in self._seen:
            return
        self._seen.add(path.resolve())
        if path.suffix == ".toml":
            return self._add_project_file(path)
        pending = ""
        for number, line in enumerate([*read_text(path).split("\n"), ""], 1):
            line = pending + re.sub(r"(^|\s)#.*", "", line).strip()
            pending = line[:-1] + " " if line.endswith("\\") else ""
            try:
                if pending or not line.strip():
                    continue
                if line.startswith("-"):
                    self.add_arguments(_split(line), path.parent)
                else:
                    self.add(re.sub(r"\s--[a-z].*", "", line), constraints)
            except UserError as error:
                raise error.at(f"{path}:{number}") from None

    def _add_project_file(self, path: Path) -> None:
        try:
            for line in tomllib.loads(read_text(path))["project"].get("dependencies", ()):
                self.add(line)
        except (ValueError, KeyError):
            raise UserError(f"{path} has no valid [project] table.", "Name a requirements file instead.") from None

    def add_arguments(self, words: list[str], folder: Path) -> None:
        """The arguments of `pip install`, or an option line of a requirements file."""
        pieces = (re.fullmatch(r"(--[a-z-]+)=(.*)|(-[rce])(.+)", word) or word for word in words)
        stream = (part for p in pieces for part in ((p,) if isinstance(p, str) else filter(None, p.groups())))
        for word in stream:
            if word in ("-r", "--requirement", "-c", "--constraint"):
                self.add_file(user_path(next(stream, ""), folder), constraints=word in ("-c", "--constraint"))
            elif word in OPTIONS_WITH_A_VALUE:
                value = without_credentials(next(stream, ""))
                if "index-url" in word or word in ("-i", "-f", "--find-links"):
                    self.notes.append(f"{word} {value} is not used; set PIP_EXTRA_INDEX_URL to add an index.")
            elif not word.startswith("-"):
                self.add(word)

    def add(self, text: str, constraint: bool = False) -> None:
        text = _named(text.strip())
        if text.startswith((".", "/")):
            self.notes.append(f"The local path {text} is not installed; the working folder is on the import path.")
            return
        try:
            parsed = Requirement(text)
        except InvalidRequirement:
            single = re.fullmatch(r"([\w.-]+)\s*=\s*([\w.]+)(=\w+)?", text)
            fix = f"Did you mean {single[1]}=={single[2]}?" if single else "Write it like numpy==1.26.4."
            raise UserError(f"{without_credentials(text)!r} is not a requirement.", fix) from None
        name = canonicalize_name(parsed.name)
        if parsed.url and parsed.url.startswith("file:"):
            parsed.url = None  # `pip freeze` in a conda environment writes the builder's own paths
        if constraint:
            self._constraints[name] = parsed
        elif is_tensorflow(name) or re.fullmatch(r"nvidia-.*-cu\d+", name):
            if parsed.specifier or parsed.url:
                self.notes.append(f"{without_credentials(str(parsed))} gives way to the matrix's axes.")
        else:
            self.lines.append(str(parsed))


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise UserError(f"Cannot read {line!r}: {error}.", "Close the quotation.") from None


def _named(text: str) -> str:
    """pip takes a bare address; give it the name that a standard requirement needs."""
    if not re.match(r"[a-z+]+://", text):
        return text
    url, _, fragment = text.partition("#")
    egg = re.search(r"egg=([\w.-]+)", fragment)
    last = url.rstrip("/").rpartition("/")[2]
    guess = re.split(r"\.git\b|@|-\d|\.zip|\.tar", last)[0]
    folder = re.search(r"subdirectory=[^&]+", fragment)
    return f"{egg[1] if egg else guess} @ {url}{'#' + folder[0] if folder else ''}"


def inline_metadata(text: str, place: str) -> dict[str, Any]:
    """A script's PEP 723 block."""
    match = INLINE.search(text)
    try:
        return tomllib.loads(re.sub(r"^# ?", "", match[1], flags=re.M)) if match else {}
    except ValueError as error:
        raise UserError(f"{place}: The `# /// script` block is not valid TOML: {error}.", "Correct it.") from None
