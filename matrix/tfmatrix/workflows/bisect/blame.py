"""Neighbouring releases, or days, differ in many packages. Swapping those between their locks shows which matters."""

from dataclasses import dataclass

from packaging.utils import canonicalize_name

from tfmatrix.model.lock import Lock
from tfmatrix.model.packages import is_tensorflow
from tfmatrix.model.selectors import is_package
from tfmatrix.resolve.wheels import declared_requirements
from tfmatrix.workflows.bisect.axis import Boundary, Searcher
from tfmatrix.workflows.bisect.prober import Settings
from tfmatrix.workflows.bisect.subsets import search_groups


@dataclass(frozen=True)
class Blame:
    boundaries: tuple[Boundary, ...] = ()
    """Empty when no companion is at fault."""
    notes: tuple[str, ...] = ()


def blame(searcher: Searcher, boundary: Boundary) -> Blame:
    prober, good, bad = searcher.prober, boundary.good, boundary.bad
    locks = prober.lock(good), prober.lock(bad)
    if locks[0] is None or locks[1] is None:
        return Blame()
    older, newer, notes = locks[0], locks[1], []
    if older.python != newer.python:
        # Either the bad release on the good Python, or the good release on the bad one, tells whether Python matters.
        crossed = bad | {"python": older.python}
        if (fails := searcher.fails(crossed, f"the bad end on Python {older.python}")) is False:
            return _each(searcher, bad, {"python": (older.python, newer.python)})
        if fails:
            bad, newer = crossed, prober.lock(crossed) or newer
        elif (
            fails := searcher.fails(good | {"python": newer.python}, f"the good end on Python {newer.python}")
        ) is None:
            notes.append(f"Python also changes, from {older.python} to {newer.python}, and could not be held still.")
        elif fails:
            return _each(searcher, good, {"python": (older.python, newer.python)})
        else:
            older = prober.lock(good | {"python": newer.python}) or older
    bad = bad | {"python": newer.python}
    changes = changed_packages(older, newer, bad)

    def cures(names: tuple[str, ...]) -> bool | None:
        label = ", ".join(names) if len(names) <= 4 else f"{len(names)} packages"
        fails = searcher.fails(bad | {name: changes[name][0] for name in names}, f"the bad end with the good {label}")
        return None if fails is None else not fails

    # What TensorFlow's own ranges allow almost always installs together, so it costs one probe.
    allowed = _allowed(searcher, newer, {name: pair[0] for name, pair in changes.items()})
    guilty, fixed = search_groups([allowed, [name for name in changes if name not in allowed]], cures)
    if guilty:
        return _each(searcher, bad, {name: changes[name] for name in guilty})
    if swapped := len(changes) - len(fixed):
        notes.append(
            f"It still fails with the good end's versions of {swapped} other packages, so those are not at fault."
        )
    if fixed:
        listed = ", ".join(f"{name} {changes[name][0]} to {changes[name][1]}" for name in fixed)
        notes.append(f"These change with it and do not work when swapped, so the fault may be theirs: {listed}.")
    return Blame(notes=tuple(notes))


def changed_packages(good: Lock, bad: Lock, held: Settings) -> dict[str, tuple[str, str]]:
    before, after = good.versions, bad.versions
    given = {canonicalize_name(key) for key in held}
    names = [n for n in after if is_package(n) and not is_tensorflow(n) and not n.startswith(("nvidia-", "cuda-"))]
    before |= {"cuda": good.cuda, "cudnn": good.cudnn}
    after |= {"cuda": bad.cuda, "cudnn": bad.cudnn}
    return {
        n: (before[n], after[n])
        for n in (*names, "cuda", "cudnn")
        if n not in given and before.get(n, after[n]) != after[n]
    }


def _allowed(searcher: Searcher, lock: Lock, wanted: dict[str, str]) -> list[str]:
    downloads = searcher.prober.evaluator.environments.conda.downloads
    wheel = next(package for package in lock.packages if package.name == lock.distribution)
    downloads.fetch([wheel], f"TensorFlow {lock.tensorflow}")
    declared = declared_requirements(downloads.path(wheel), lock.python)
    ranges = {str(canonicalize_name(each.name)): each.specifier for each in declared}
    return [
        n for n, v in wanted.items() if is_package(n) and (n not in ranges or ranges[n].contains(v, prereleases=True))
    ]


def _each(searcher: Searcher, base: Settings, guilty: dict[str, tuple[str, str]]) -> Blame:
    """Bisect each companion at fault, with the others of them at their good versions."""
    found = []
    for name, (good, bad) in guilty.items():
        others = {other: pair[0] for other, pair in guilty.items() if other != name}
        found.append(searcher.along(base | others, name, good, bad))
    if all(boundary.is_answer for boundary in found):
        return Blame(tuple(found))
    listed = ", ".join(f"{name} {good} to {bad}" for name, (good, bad) in guilty.items())
    return Blame(notes=(f"Swapping {listed} changed the result once, but a search between them did not confirm that.",))
