"""`conda list` in its three forms, and `environment.yml`."""

import re
from dataclasses import dataclass
from typing import Any

import msgspec
import yaml
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from tfmatrix.subjects.listings.listing import AxisLine, Listing
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import table

HEADER = re.compile(r"^[ \t#]*name +version +build\b", re.I | re.M)
TITLE = re.compile(r"name\s+version\s+build.*|list of packages in environment.*|[─\s-]+|@explicit", re.IGNORECASE)
ROW = re.compile(r"(?P<name>\w[\w.-]*)[\s=]+(?P<version>\d[\w.!+-]*)[\s=]+(?P<build>[\w.+]+|<\w+>)(?:\s+\S+)?")
BUILD = re.compile(r"\d+|main|.*_\w+|<\w+>")
ADDRESS = re.compile(r"\S+/(?P<name>[\w.-]+)-(?P<version>[\w.!+]+)-(?P<build>[\w.+]+)\.(?:conda|tar\.bz2)(?:#\S*)?")
DEPENDENCIES = re.compile(r"^ *dependencies *:", re.I | re.M)
PYTHON_BUILD = re.compile(r"py(?:\d|h|_|pi)|<\w+>")
FROM_PIP = ("pypi_0", "<pip>", "<develop>")
WHOLE_VERSION = re.compile(r"(\d+\.\d+\.[\d.]+)\.\*")


@dataclass(frozen=True)
class _Package:
    name: str
    versions: str
    """As a specifier, such as `==1.23.5`. It is empty if any will do."""
    build: str

    def __str__(self) -> str:
        return f"{self.name}{self.versions}"


class _Pip(msgspec.Struct):
    pip: list[str] | None = None


class _EnvironmentFile(msgspec.Struct):
    dependencies: list[Any]


def is_conda_list(text: str, lines: dict[int, str]) -> bool:
    """Its header may have been cut off."""
    first = next((line.lower() for line in lines.values() if not TITLE.fullmatch(line)), "")
    row = ROW.fullmatch(first)
    if row is None:
        return ADDRESS.fullmatch(first) is not None and "@explicit" in text.lower()
    return bool(HEADER.search(text) or BUILD.fullmatch(row["build"]))


def is_environment_file(text: str) -> bool:
    return DEPENDENCIES.search(text) is not None


def read_conda_list(lines: dict[int, str], file_name: str) -> Listing:
    packages = {}
    for number, line in lines.items():
        if TITLE.fullmatch(line):
            continue
        row = ROW.fullmatch(line.lower()) or ADDRESS.fullmatch(line.lower())
        if row is None:
            problem = f"{file_name}:{number}: {line[:200]!r} is not a row of `conda list`."
            raise UserError(problem, "Write a name, a version and a build, or remove the line.")
        packages[str(number)] = _Package(row["name"], f"=={row['version']}", row["build"])
    return _as_pip_has_them(packages)


def read_environment_file(text: str, file_name: str) -> Listing:
    packages = {}
    pip_lines: list[str] = []
    for entry in _dependencies(text, file_name):
        if isinstance(entry, str):
            packages[f" {entry}"] = _parse(entry, file_name)
        else:
            pip_lines += entry.pip or ()
    # conda runs pip last, so pip's version is the one that stays.
    from_pip = {canonicalize_name(re.split(r"[^\w.-]", line)[0]) for line in pip_lines}
    replaced = [place for place, package in packages.items() if canonicalize_name(package.name) in from_pip]
    dropped = [str(packages.pop(place)) for place in replaced]
    listing = _as_pip_has_them(packages)
    listing.note_left_out(dropped, "the file has pip install the same package")
    listing.lines |= {f" {line}": line for line in pip_lines}
    return listing


def _dependencies(text: str, file_name: str) -> list[str | _Pip]:
    try:
        document = _with_lower_keys(yaml.load(text, yaml.BaseLoader))
        entries = msgspec.convert(document, _EnvironmentFile).dependencies
        return msgspec.convert([_with_lower_keys(entry) for entry in entries], list[str | _Pip])
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        reason = " ".join(str(error).split())[:300]
        problem = f"{file_name} is not a valid environment.yml: {reason}."
        raise UserError(problem, "`conda env export` writes one.") from None


def _with_lower_keys(value: Any) -> Any:
    """A key without a value is left out."""
    if not isinstance(value, dict):
        return value
    return {key.lower(): inner for key, inner in value.items() if inner}


def _parse(entry: str, file_name: str) -> _Package:
    from rattler import MatchSpec  # Most commands read no such file, and start sooner.
    from rattler.exceptions import InvalidMatchSpecError

    try:
        spec = MatchSpec(entry.lower())
    except InvalidMatchSpecError:
        problem = f"{file_name}: {entry[:200]!r} is not a conda package."
        raise UserError(problem, "Write it like numpy=1.26.4.") from None
    versions = spec.version or "*"
    if versions == "*":
        versions = ""
    elif versions[0].isdigit():
        # To conda, numpy=1.23.5 is a series, but that holds one release.
        versions = "==" + WHOLE_VERSION.sub(r"\1", versions)
    return _Package(spec.name.normalized, versions, spec.build or "")


def _as_pip_has_them(packages: dict[str, _Package]) -> Listing:
    facts = table("packages")["conda"]
    listing = Listing()
    native = []
    for place, package in packages.items():
        if package.build in FROM_PIP:
            listing.lines[place] = str(package)
        elif package.name in facts["axes"]:
            allowed = SpecifierSet(_checked_versions(package, listing))
            listing.axis_lines.append(AxisLine(facts["axes"][package.name], allowed, str(package)))
        elif package.name in facts["renamed"]:
            name = facts["renamed"][package.name]
            listing.lines[place] = name + _checked_versions(package, listing)
            listing.notes.append(f"conda's {package} is taken from PyPI as {name}.")
        elif _is_a_python_package(package):
            listing.lines[place] = package.name + _checked_versions(package, listing)
        else:
            native.append(str(package))
    listing.note_left_out(native, "conda's own parts and native libraries")
    return listing


def _is_a_python_package(package: _Package) -> bool:
    """PyPI may have another project under a native library's name, so such a name is never looked for there."""
    facts = table("packages")["conda"]
    if package.name in facts["python"]:
        return True
    if re.fullmatch(facts["native"], package.name):
        return False
    if not package.build or "*" in package.build:
        return True
    return PYTHON_BUILD.search(package.build) is not None


def _checked_versions(package: _Package, listing: Listing) -> str:
    try:
        SpecifierSet(package.versions)
    except InvalidSpecifier:
        listing.notes.append(f"{package} names versions in a way that pip does not know, so any version is taken.")
        return ""
    return package.versions
