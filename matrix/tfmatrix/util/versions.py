"""Version expressions such as `2.15`, `2.12..2.16` and `nightly:2026-03-01`."""

import datetime
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from packaging.version import Version

from tfmatrix.util.errors import UserError, suggest

EXAMPLES = "Write 2.15, 2.15.0, 2.12..2.16, latest, nightly or nightly:2026-03-01."
OPEN_ENDS = ("", "latest")
"""The ways to leave the end of a range open."""

Chunk = tuple[int, int | str]


@functools.lru_cache(maxsize=4096)
def try_parse(text: str) -> Version | None:
    bare = text.strip().removesuffix(".*").removesuffix(".x")
    try:
        return Version(bare)
    except ValueError:  # Python refuses a number of thousands of digits, too.
        return None


def parse(text: str) -> Version:
    version = try_parse(text)
    if version is None:
        fix = suggest(text, ("latest", "nightly"), otherwise=EXAMPLES)
        raise UserError(f"{text!r} is not a version.", fix)
    return version


def parse_date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text.strip())
    except ValueError:
        raise UserError(f"{text!r} is not a date.", "Write it like 2020-10-01.") from None


def minor(version: Version | str) -> str:
    if isinstance(version, str):
        version = parse(version)
    return f"{version.major}.{version.minor}"


def natural(text: str) -> tuple[int, Version | tuple[Chunk, ...]]:
    """A sort key that puts 2.9 before 2.10, and 8 before 16. Versions come before other text."""
    version = try_parse(text)
    if version is not None:
        return 0, version
    chunks = re.split(r"(\d{1,30})", text)
    return 1, tuple(map(_numbers_first, chunks))


def _numbers_first(chunk: str) -> Chunk:
    if chunk.isdecimal():
        return 0, int(chunk)
    return 1, chunk


def nightly_date(version: Version | str) -> datetime.date | None:
    match = re.search(r"\.dev(20\d\d[01]\d[0-3]\d)", str(version))
    if not match:
        return None
    return parse_date(match[1])


def is_prefix(version: Version) -> bool:
    """Whether it stands for a series of releases, as 2 and 2.15 do."""
    if version.is_prerelease or version.is_postrelease:
        return False
    return len(version.release) < 3


def matches(expression: str, value: str) -> bool:
    """Whether `value` lies in a version expression. Either end of a range may be left open."""
    version = try_parse(value)
    if version is None:
        return False
    if expression == "nightly":
        return nightly_date(version) is not None
    low, dots, high = expression.partition("..")
    if dots:
        return _in_range(version, low, high)
    named = try_parse(expression)
    if named is None:
        return False
    if is_prefix(named):
        return _leading_numbers(version, like=named) == named.release
    return version == named


def _in_range(version: Version, low: str, high: str) -> bool:
    if low.strip() and not _at_least(version, parse(low)):
        return False
    if high.strip() in OPEN_ENDS:
        return True
    return _at_most(version, parse(high))


def _at_least(version: Version, bound: Version) -> bool:
    """A release's candidates and nightlies count as that release, so 2.16.0rc0 is at least 2.16."""
    return version >= bound or Version(version.base_version) >= bound


def _at_most(version: Version, bound: Version) -> bool:
    """A bound such as 2.16 takes in its whole series."""
    if is_prefix(bound):
        return _leading_numbers(version, like=bound) <= bound.release
    return version <= bound


def _leading_numbers(version: Version, like: Version) -> tuple[int, ...]:
    return version.release[: len(like.release)]


def followed(expression: str, value: str) -> str:
    """The word that will still name this release's place when a newer one takes it, such as 2.15 for 2.15.1."""
    written_ends = [end for end in expression.split("..") if end.strip() not in OPEN_ENDS]
    if any(try_parse(end) is None for end in written_ends):
        return expression
    ends = [parse(end) for end in written_ends]
    if not all(map(is_prefix, ends)):
        return value
    if ".." in expression:
        return minor(value)
    if ends:
        return str(ends[0])
    return expression


def newest_of_each_minor(versions: Iterable[Version]) -> list[Version]:
    newest = {minor(version): version for version in sorted(versions)}
    return list(newest.values())


def select(name: str, expression: str, available: Sequence[Version], yanked: Iterable[Version] = ()) -> list[Version]:
    """The releases that an expression names. Yanked releases and pre-releases count only when named exactly."""
    releases = _Releases(name, available, _final_releases(available, set(yanked)))
    word = expression.lower().strip()
    if ".." in word:
        found = releases.in_range(expression)
    elif word == "latest":
        found = releases.finals[-1:]
    else:
        found = releases.named_by(word)
    if not found:
        raise releases.unknown(expression)
    return found


def _final_releases(available: Iterable[Version], yanked: set[Version]) -> list[Version]:
    finals = [version for version in available if not version.is_prerelease and version not in yanked]

    def repeats_another(version: Version) -> bool:
        """A post-release only repackages its release, so it stands in for one that is missing and no more."""
        return version.is_postrelease and Version(version.base_version) in finals

    return sorted(version for version in finals if not repeats_another(version))


@dataclass(frozen=True)
class _Releases:
    project: str
    available: Sequence[Version]
    finals: list[Version]
    """Those that count without being named exactly, oldest first."""

    def in_range(self, expression: str) -> list[Version]:
        """A range of minors gives the newest release of each. With an exact end, it gives every release."""
        low, _, high = (part.strip() for part in expression.lower().partition(".."))
        ends = [parse(end) for end in (low, high) if end not in OPEN_ENDS]
        if len(ends) == 2 and not _at_most(ends[0], ends[1]):
            raise UserError(f"The range {expression} runs backwards.", f"Did you mean {high}..{low}?")
        for end in ends:
            if self.finals and not self._has_series_of(end):
                raise self.unknown(str(end))
        found = _matching(f"{low}..{high}", self.finals)
        if all(map(is_prefix, ends)):
            return newest_of_each_minor(found)
        return found

    def _has_series_of(self, version: Version) -> bool:
        series = minor(version)
        if version.minor == 0:
            series = str(version.major)
        return any(matches(series, str(release)) for release in self.available)

    def named_by(self, word: str) -> list[Version]:
        named = parse(word)
        exact = [version for version in self.available if version == named]
        if is_prefix(named):
            if series := _matching(word, self.finals):
                return series[-1:]
            return exact
        if exact or named.is_prerelease or len(named.release) != 3:
            return exact
        # The release itself is missing, but it may have been packaged again under a longer number.
        repackaged = [version for version in self.finals if version.release[:3] == named.release]
        return repackaged[-1:]

    def unknown(self, expression: str) -> UserError:
        problem = f"{self.project} has no release {expression}."
        if not self.finals:
            return UserError(problem)
        newest = self.finals[-1]
        low, _, _high = expression.partition("..")
        asked = try_parse(low)
        if asked is None:
            asked = newest
        nearest = min(self.finals, key=functools.partial(_distance, asked))
        return UserError(problem, f"Did you mean {nearest}? The newest is {newest}.")


def _matching(expression: str, releases: Iterable[Version]) -> list[Version]:
    return [version for version in releases if matches(expression, str(version))]


def _distance(one: Version, other: Version) -> tuple[int, int, int]:
    return abs(one.major - other.major), abs(one.minor - other.minor), abs(one.micro - other.micro)
