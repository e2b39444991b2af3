"""Neighbouring releases, or days, differ in many packages. Swapping those between their locks shows which matters."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tfmatrix.model.bisection import Culprit
from tfmatrix.model.lock import Lock
from tfmatrix.model.selectors import is_package
from tfmatrix.resolve.metadata import declared_requirements
from tfmatrix.workflows.bisect.boundary import Boundary
from tfmatrix.workflows.bisect.companions import Move, Moves, changed_companions, good_versions
from tfmatrix.workflows.bisect.keras_2 import blame_keras
from tfmatrix.workflows.bisect.searcher import Searcher
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.bisect.subsets import search_groups

MOST_NAMES_IN_A_LABEL = 4


@dataclass(frozen=True)
class Blame:
    boundaries: tuple[Boundary, ...] = ()
    """Empty when no companion is at fault."""
    notes: tuple[str, ...] = ()
    is_untried: bool = False
    """Companions change too, and none was swapped."""
    culprits: tuple[Culprit, ...] = ()
    """What is at fault although it has no boundary of its own, as Keras 3 is."""


def blame(searcher: Searcher, boundary: Boundary) -> Blame:
    good_lock = searcher.runner.lock(boundary.good)
    bad_lock = searcher.runner.lock(boundary.bad)
    if good_lock is None or bad_lock is None:
        return Blame(is_untried=True)
    if good_lock.python != bad_lock.python:
        return _blame_python_first(searcher, boundary, good_lock, bad_lock)
    return _blame_companions(searcher, boundary.bad, good_lock, bad_lock)


def _blame_python_first(searcher: Searcher, boundary: Boundary, good_lock: Lock, bad_lock: Lock) -> Blame:
    """Either the bad release on the good Python, or the good release on the bad one, tells whether Python matters."""
    python = Move(good_lock.python, bad_lock.python)

    crossed_bad = boundary.bad | {"python": python.good}
    fails = searcher.fails(crossed_bad, f"the bad end on Python {python.good}")
    if fails is False:
        return _bisect_each(searcher, boundary.bad, {"python": python})
    if fails:
        crossed_lock = searcher.runner.lock(crossed_bad) or bad_lock
        return _blame_companions(searcher, crossed_bad, good_lock, crossed_lock)

    crossed_good = boundary.good | {"python": python.bad}
    fails = searcher.fails(crossed_good, f"the good end on Python {python.bad}")
    if fails:
        return _bisect_each(searcher, boundary.good, {"python": python})
    if fails is False:
        crossed_lock = searcher.runner.lock(crossed_good) or good_lock
        return _blame_companions(searcher, boundary.bad, crossed_lock, bad_lock)

    caveat = f"Python also changes, from {python.good} to {python.bad}, and could not be held still."
    return _blame_companions(searcher, boundary.bad, good_lock, bad_lock, caveats=(caveat,))


def _blame_companions(
    searcher: Searcher, bad: Settings, good_lock: Lock, bad_lock: Lock, caveats: tuple[str, ...] = ()
) -> Blame:
    """Give the bad end the good end's companions, and see which of them cure it. `caveats` are told if none does."""
    bad = bad | {"python": bad_lock.python}
    keras, on_keras = blame_keras(searcher, bad, good_lock, bad_lock)
    if keras:
        return Blame(notes=(on_keras,), culprits=(keras,))
    if on_keras:
        caveats = (on_keras, *caveats)
    moves = changed_companions(good_lock, bad_lock, held=bad)

    def cures(names: tuple[str, ...]) -> bool | None:
        swapped = bad | good_versions(_only(moves, names))
        fails = searcher.fails(swapped, f"the bad end with the good {_label(names)}")
        if fails is None:
            return None
        return not fails

    # What TensorFlow's own ranges allow almost always installs together, so it costs one probe.
    ranges = _declared_ranges(searcher, bad_lock)
    allowed = [name for name, move in moves.items() if _is_allowed(name, move.good, ranges)]
    others = [name for name in moves if name not in allowed]
    sifted = search_groups([allowed, others], cures)
    if sifted.guilty:
        return _bisect_each(searcher, bad, _only(moves, sifted.guilty))
    notes = _notes_on_the_swaps(moves, untestable=_only(moves, sifted.untestable))
    return Blame(notes=(*caveats, *notes))


def _declared_ranges(searcher: Searcher, lock: Lock) -> dict[str, SpecifierSet]:
    """The versions of its companions that this lock's TensorFlow asks for."""
    downloads = searcher.runner.evaluator.environments.conda.downloads
    packages = {package.name: package for package in lock.packages}
    wheel = packages[lock.distribution]
    downloads.fetch([wheel], f"TensorFlow {lock.tensorflow}")
    requirements = declared_requirements(downloads.path(wheel), lock.python)
    return {canonicalize_name(requirement.name): requirement.specifier for requirement in requirements}


def _is_allowed(name: str, version: str, ranges: dict[str, SpecifierSet]) -> bool:
    if not is_package(name):
        return False
    if name not in ranges:
        return True
    return ranges[name].contains(version, prereleases=True)


def _bisect_each(searcher: Searcher, base: Settings, guilty: Moves) -> Blame:
    """Bisect each companion at fault, with the others of them at their good versions."""
    boundaries = []
    for name, move in guilty.items():
        others = good_versions(guilty)
        del others[name]
        boundaries.append(searcher.along(base | others, name, move.good, move.bad))
    if all(boundary.is_answer for boundary in boundaries):
        return Blame(tuple(boundaries))
    note = f"Swapping {_listed(guilty)} changed the result once, but a search between them did not confirm that."
    return Blame(notes=(note,))


def _notes_on_the_swaps(moves: Moves, untestable: Moves) -> list[str]:
    notes = []
    cleared = len(moves) - len(untestable)
    if cleared:
        notes.append(
            f"It still fails with the good end's versions of {cleared} other packages, so those are not at fault."
        )
    if untestable:
        listed = _listed(untestable)
        notes.append(f"These change with it and do not work when swapped, so the fault may be theirs: {listed}.")
    return notes


def _only(moves: Moves, names: Iterable[str]) -> Moves:
    return {name: moves[name] for name in names}


def _label(names: tuple[str, ...]) -> str:
    if len(names) > MOST_NAMES_IN_A_LABEL:
        return f"{len(names)} packages"
    return ", ".join(names)


def _listed(moves: Moves) -> str:
    return ", ".join(f"{name} {move.good} to {move.bad}" for name, move in moves.items())
