"""Locking each environment as nearly as Linux allows, and turning the two locks into ends that differ in packages."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Lock
from tfmatrix.model.packages import is_tensorflow
from tfmatrix.model.selectors import FILE_KEY, is_package
from tfmatrix.plan.project import ProjectEnvironment, read_project_files
from tfmatrix.plan.releases import Releases
from tfmatrix.resolve.companions import is_tied
from tfmatrix.resolve.locker import Locker
from tfmatrix.resolve.metadata import declared_requirements
from tfmatrix.resolve.requirements import applies, is_exact, name_of
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import FILES, Downloads
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import UserError
from tfmatrix.workflows.bisect.environments.originals import Original, original_of, with_pins
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.settings import Settings


@dataclass(frozen=True)
class Rebuild:
    name: str
    settings: Settings
    """Its TensorFlow, its Python and every package, with what the user gave beside them."""
    addressed: list[str]
    """The requirements that name an address or a folder, and so have no releases to search."""
    companions: set[str]
    """The packages whose versions its TensorFlow limits."""
    notes: list[str]
    """Each way in which it differs from the original."""


@dataclass(frozen=True)
class Ends:
    planner: Planner
    """It holds the packages that the two ends share."""
    good: Settings
    bad: Settings
    companions: set[str] = field(default_factory=set)
    notes: tuple[str, ...] = ()


class CannotRebuild(UserError):
    pass


def names_environments(good: Settings | None, bad: Settings) -> bool:
    """An image is used as it is, and so is an interpreter that both ends share."""
    if good is None:
        return False
    if FILE_KEY in good or FILE_KEY in bad:
        return True
    return good.get("interpreter") != bad.get("interpreter") and "image" not in good | bad


def rebuild_both(planner: Planner, good: Settings, bad: Settings) -> Ends:
    if "image" in good | bad:
        raise UserError("An image cannot be held against a file.", "Give its `pip freeze` instead.")
    with tempfile.TemporaryDirectory(dir=planner.index.context.cache.scratch()) as scratch:
        good_original = original_of(planner, good, Path(scratch, "good.txt"))
        bad_original = original_of(planner, bad, Path(scratch, "bad.txt"))
        good_pythons = _likeliest_pythons(good_original)
        bad_pythons = _likeliest_pythons(bad_original)
        # A freeze names no Python, and a guess should add no difference.
        common = [python for python in good_pythons if python in bad_pythons]
        good_rebuild = _rebuild(good_original, (common or good_pythons)[0])
        bad_rebuild = _rebuild(bad_original, (common or bad_pythons)[0])
    ends = _told_apart(planner, good_rebuild, bad_rebuild)
    if ends.good == ends.bad:
        problem = f"{good_rebuild.name} and {bad_rebuild.name} give the same versions here."
        raise CannotRebuild(" ".join([problem, *ends.notes]), "Look for the difference outside their packages.")
    return ends


def rebuild_one(planner: Planner, end: Settings) -> Ends:
    """Both ends of the result are the same."""
    original = original_of(planner, end, Path())
    rebuild = _rebuild(original, _likeliest_pythons(original)[0])
    return _told_apart(planner, rebuild, rebuild)


def _project_of(original: Original) -> ProjectEnvironment:
    planner = original.planner
    return ProjectEnvironment(read_project_files(planner.matrix.options), Releases(planner.index))


def _likeliest_pythons(original: Original) -> list[str]:
    """Of those that it may have had, the ones on which most of its pins install, newest first."""
    planner = original.planner
    try:
        settings = planner.exact(original.settings)
    except UserError as error:
        raise CannotRebuild(f"{original.name}: {error.problem}", error.fix) from None
    axes = planner.cell(settings).axes
    if "python" in settings or "python" in planner.matrix.axes:
        return [axes["python"]]
    project = _project_of(original)
    supported = planner.plan(settings).pythons[axes["tensorflow"]][::-1]
    allowed = [python for python in supported if python in project.pythons()] or supported
    misses = {python: _count_misses(planner.index, project, python) for python in allowed}
    return [python for python in allowed if misses[python] == min(misses.values())]


def _exact_pins(project: ProjectEnvironment, python: str) -> list[Requirement]:
    requirements = map(Requirement, project.requirements)
    return [each for each in requirements if is_exact(each) and applies(each, python)]


def _count_misses(index: Index, project: ProjectEnvironment, python: str) -> int:
    return sum(not _installs(index, pin, python) for pin in _exact_pins(project, python))


def _installs(index: Index, pin: Requirement, python: str) -> bool:
    listed = index.project(pin.name)
    fitting = pin.specifier.filter(listed.releases, prereleases=True)
    return any(listed.installable(version, python) for version in fitting)


def _rebuild(original: Original, python: str) -> Rebuild:
    index = original.planner.index
    project = _project_of(original)
    held = _held_packages(original.planner)
    pins = [pin for pin in _exact_pins(project, python) if name_of(pin) not in held and _installs(index, pin, python)]
    planner = with_pins(original.planner, [f"{name_of(pin)}{pin.specifier}" for pin in pins])
    settings = planner.exact(original.settings | {"python": python})
    cell = planner.cell(settings)
    downloads = Downloads(index)
    try:
        lock = Locker(Conda(downloads)).lock(planner.plan(settings).environments[cell.environment])
        companions = _companions_in(lock, downloads)
    except CellError as error:
        raise CannotRebuild(f"{original.name} cannot be rebuilt: {error.message}") from None

    addressed = [line for line in project.requirements if Requirement(line).url]
    versions = _versions_from_the_index(lock, leaving_out={*held, *map(name_of, addressed)})
    given = {key: value for key, value in settings.items() if not is_package(key)}
    chosen = {key: cell.axes[key] for key in ("tensorflow", "cuda", "cudnn") if key in cell.axes}
    notes = [*_notes_on_guesses(original, project, lock), *cell.notes, *lock.notes]
    return Rebuild(original.name, chosen | given | versions, addressed, companions, notes)


def _held_packages(planner: Planner) -> set[str]:
    """Those whose versions the command's own flags give, at both ends."""
    limited = [line for line in map(Requirement, planner.matrix.options.requires) if line.specifier or line.url]
    return {*map(name_of, limited), *map(name_of, filter(is_package, planner.matrix.axes))}


def _versions_from_the_index(lock: Lock, leaving_out: set[str]) -> Settings:
    versions = {}
    for package in lock.packages:
        has_its_own_axis = is_tensorflow(package.name) or package.name.startswith(("nvidia-", "cuda-"))
        is_searchable = is_package(package.name) and package.url.startswith(FILES)
        if is_searchable and not has_its_own_axis and package.name not in leaving_out:
            versions[package.name] = str(Version(package.version))
    return versions


def _companions_in(lock: Lock, downloads: Downloads) -> set[str]:
    (wheel,) = (package for package in lock.packages if package.name == lock.distribution)
    downloads.fetch([wheel], f"TensorFlow {lock.tensorflow}")
    declared = declared_requirements(downloads.path(wheel), lock.python)
    return {*map(name_of, declared), *filter(is_tied, lock.versions)}


def _notes_on_guesses(original: Original, project: ProjectEnvironment, lock: Lock) -> list[str]:
    given = original.settings.keys() | original.planner.matrix.axes.keys()
    notes = []
    if "tensorflow" not in given and not project.names("tensorflow"):
        notes.append(f"It names no version of TensorFlow, so {lock.tensorflow} is used.")
    if "python" not in given and not project.names("python"):
        notes.append(f"It names no Python, so {lock.python} is used.")
    return notes


def _told_apart(planner: Planner, good: Rebuild, bad: Rebuild) -> Ends:
    """What the two share becomes pins, so that the cells' axes show only what differs."""
    in_both = [key for key in good.settings if is_package(key) and key in bad.settings]
    shared = [key for key in in_both if good.settings[key] == bad.settings[key]]
    pins = [f"{key}=={good.settings[key]}" for key in shared]
    pins += [line for line in good.addressed if line in bad.addressed]
    # Where the search frees such a package of its version, the bare name brings the one that goes with TensorFlow.
    pins += [key for key in in_both if is_tied(key) and key not in shared]

    notes = []
    for end in (good, bad):
        apart = [name_of(line) for line in end.addressed if line not in pins]
        left_out = [f"{name} is left out: only this end takes it from that address or folder." for name in apart]
        notes += [f"{end.name}: {note}" for note in (*end.notes, *left_out)]

    def own(end: Rebuild) -> Settings:
        return {key: value for key, value in end.settings.items() if key not in shared}

    companions = good.companions | bad.companions
    return Ends(with_pins(planner, pins), own(good), own(bad), companions, tuple(dict.fromkeys(notes)))
