"""Version expressions such as `2.15`, `2.12..2.16` and `nightly:2026-03-01`."""

import datetime
import functools
import re
from collections.abc import Iterable, Sequence

from packaging.version import InvalidVersion, Version

from tfmatrix.util.errors import UserError, suggest

EXAMPLES = "Write 2.15, 2.15.0, 2.12..2.16, latest, nightly or nightly:2026-03-01."


@functools.lru_cache(maxsize=4096)
def try_parse(text: str) -> Version | None:
    try:
        return Version(text.strip().removesuffix(".*").removesuffix(".x"))
    except InvalidVersion:
        return None


def parse(text: str) -> Version:
    if (version := try_parse(text)) is None:
        raise UserError(f"{text!r} is not a version.", suggest(text, ("latest", "nightly"), EXAMPLES))
    return version


def parse_date(text: str) -> datetime.date:
    try:
        return datetime.date.fromisoformat(text.strip())
    except ValueError:
        raise UserError(f"{text!r} is not a date.", "Write it like 2020-10-01.") from None


def minor(version: Version | str) -> str:
    parsed = parse(version) if isinstance(version, str) else version
    return f"{parsed.major}.{parsed.minor}"


def natural(text: str) -> tuple[int, Version | tuple[tuple[int, int | str], ...]]:
    """A sort key that puts 2.9 before 2.10, and 8 before 16."""
    if (version := try_parse(text)) is not None:
        return 0, version
    return 1, tuple((0, int(part)) if part.isdecimal() else (1, part) for part in re.split(r"(\d{1,30})", text))


def nightly_date(version: Version | str) -> datetime.date | None:
    match = re.search(r"\.dev(20\d\d[01]\d[0-3]\d)", str(version))
    return parse_date(match[1]) if match else None


def is_prefix(version: Version) -> bool:
    return len(version.release) < 3 and not (version.is_prerelease or version.is_postrelease)


def _at_most(version: Version, bound: Version) -> bool:
    return version.release[: len(bound.release)] <= bound.release if is_prefix(bound) else version <= bound


def matches(expression: str, value: str) -> bool:
    """Whether `value` lies in a version expression. Either end of a range may be left open."""
    version = try_parse(value)
    if version is None:
        return False
    if expression == "nightly":
        return nightly_date(version) is not None
    low, dots, high = expression.partition("..")
    if dots:
        above = not low.strip() or Version(version.base_version) >= parse(low) or version >= parse(low)
        return above and (high.strip() in ("", "latest") or _at_most(version, parse(high)))
    wanted = try_parse(expression)
    if wanted is None:
        return False
    return version.release[: len(wanted.release)] == wanted.release if is_prefix(wanted) else version == wanted


def followed(expression: str, value: str) -> str:
    """The word that will still name this release's place when a newer one takes it, such as 2.15 for 2.15.1."""
    ends = [try_parse(end) for end in expression.split("..") if end.strip() not in ("", "latest")]
    if not all(ends):
        return expression
    if not all(end and is_prefix(end) for end in ends):
        return value
    return minor(value) if ".." in expression else str(ends[0]) if ends else expression


def newest_of_each_minor(versions: Iterable[Version]) -> list[Version]:
    return list({minor(version): version for version in sorted(versions)}.values())


def select(name: str, expression: str, available: Sequence[Version], yanked: Iterable[Version] = ()) -> list[Version]:
    """The releases that an expression names. Yanked releases and pre-releases count only when named exactly."""
    withdrawn = set(yanked)
    finals = sorted(v for v in available if not v.is_prerelease and v not in withdrawn)
    # A post-release only repackages its release, so it stands in for one that is missing and no more.
    finals = [v for v in finals if not (v.is_postrelease and Version(v.base_version) in finals)]
    low, dots, high = (part.strip() for part in expression.lower().partition(".."))
    if dots:
        ends = [parse(end) for end in (low, high) if end not in ("", "latest")]
        if len(ends) == 2 and not _at_most(ends[0], ends[1]):
            raise UserError(f"The range {expression} runs backwards.", f"Did you mean {high}..{low}?")
        for end in ends:
            if finals and not any(matches(minor(end) if end.minor else str(end.major), str(v)) for v in available):
                raise _unknown(name, str(end), finals)
        found = [v for v in finals if matches(f"{low}..{high}", str(v))]
        found = newest_of_each_minor(found) if all(map(is_prefix, ends)) else found
    elif low == "latest":
        found = finals[-1:]
    elif is_prefix(wanted := parse(low)):
        found = [v for v in finals if matches(low, str(v))][-1:] or [v for v in available if v == wanted]
    else:
        found = [v for v in available if v == wanted]
        found = found or [v for v in finals if len(wanted.release) == 3 and v.release[:3] == wanted.release][-1:]
        found = [] if wanted.is_prerelease and wanted not in found else found
    if not found:
        raise _unknown(name, expression, finals)
    return found


def _unknown(name: str, expression: str, finals: Sequence[Version]) -> UserError:
    problem = f"{name} has no release {expression}."
    if not finals:
        return UserError(problem)
    wanted = try_parse(expression.partition("..")[0]) or finals[-1]
    nearest = min(
        finals, key=lambda v: (abs(v.major - wanted.major), abs(v.minor - wanted.minor), abs(v.micro - wanted.micro))
    )
    return UserError(problem, f"Did you mean {nearest}? The newest is {finals[-1]}.")
