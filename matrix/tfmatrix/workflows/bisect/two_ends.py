"""A bisection between a good end and a bad one: which of their differences matter, and the boundary on each."""

from tfmatrix.model.selectors import axis_order, is_package
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.probe_runner import ProbeRunner
from tfmatrix.workflows.bisect.searcher import Searcher
from tfmatrix.workflows.bisect.settings import UNSET, Settings, spelled, without_unset
from tfmatrix.workflows.bisect.subsets import smallest


def search_between(searcher: Searcher, good: Settings, bad: Settings) -> list[Boundary]:
    """One boundary for each setting that matters. Those that are answers come first."""
    keys = sorted(_differing_keys(good, bad), key=axis_order)
    take_as_reference(searcher, good)
    if len(keys) == 1 and _is_given(good, keys[0]) and _is_given(bad, keys[0]):
        key = keys[0]
        return [searcher.along(bad, key, good[key], bad[key])]
    ends = searcher.across(good, bad, labels=[spelled(good, keys), spelled(bad, keys)])
    if not ends.is_answer:
        return [ends]
    good = _with_defaults(searcher.runner, good, keys)
    bad = _with_defaults(searcher.runner, bad, keys)
    return _search_what_matters(searcher, good, bad, keys)


def _differing_keys(good: Settings, bad: Settings) -> list[str]:
    return [key for key in good | bad if good.get(key) != bad.get(key)]


def _is_given(end: Settings, key: str) -> bool:
    """Otherwise the value is a default, or the day of the release, and is known only once that end has run."""
    return key in end and end[key] != "release"


def take_as_reference(searcher: Searcher, good: Settings) -> None:
    runner = searcher.runner
    runner.reference = good
    if runner.needs_reference and not runner.attempts(good):
        searcher.try_once(good, "the good end, as the reference")


def _with_defaults(runner: ProbeRunner, end: Settings, keys: list[str]) -> Settings:
    """Each of `keys` that this end leaves to its default takes the value that this end really had."""
    actual = _actual_values(runner, end, keys)
    defaults = {key: actual.get(key, UNSET) for key in keys}
    given = dict(end)
    if "as_of" in keys and not _is_given(end, "as_of"):
        given.pop("as_of", None)
    return defaults | given


def _actual_values(runner: ProbeRunner, end: Settings, keys: list[str]) -> Settings:
    values = dict(runner.cell(end).axes)
    lock = runner.lock(end)
    if lock is None:
        return values
    values["python"] = lock.python
    values["as_of"] = lock.as_of
    for key in filter(is_package, keys):
        name = key.lower().replace("_", "-")
        values[key] = lock.versions.get(name, UNSET)
    return values


def _search_what_matters(searcher: Searcher, good: Settings, bad: Settings, keys: list[str]) -> list[Boundary]:
    def good_end_with(taken: tuple[str, ...]) -> Settings:
        from_bad_end = {key: bad[key] for key in taken}
        return without_unset(good | from_bad_end)

    def breaks(taken: tuple[str, ...]) -> bool | None:
        return searcher.fails(good_end_with(taken), f"the good end with {spelled(bad, taken)}")

    suspects = [key for key in keys if good[key] != bad[key]]
    if not suspects:
        suspects = keys
    needed = smallest(suspects, breaks)
    base = good_end_with(needed)
    boundaries = [searcher.along(base, key, good[key], bad[key]) for key in needed]
    return sorted(boundaries, key=lambda boundary: not boundary.is_answer)
