"""How much a plan would download."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve.locker import Locker
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.util.units import MEGABYTE

TYPICAL_PYTHON = 45 * MEGABYTE
TYPICAL_COMPANIONS = 60 * MEGABYTE
TYPICAL_CUDA = {10: 600 * MEGABYTE, 11: 1300 * MEGABYTE, 12: 2300 * MEGABYTE}
BRINGS_ITS_OWN_CUDA = {"torch": 3000 * MEGABYTE, "jax[cuda12]": TYPICAL_CUDA[12]}

Sizes = dict[Hashable, int]
"""Bytes, by what they are for, so that what several environments share is counted once."""


class Estimate(NamedTuple):
    size: int
    """In bytes."""
    unlocked: int
    """How many environments have no lock yet. For those, only TensorFlow's own wheel is exact."""


def estimate_download(index: Index, environments: Iterable[EnvironmentSpec]) -> Estimate:
    downloads = Downloads(index)
    locker = Locker(Conda(downloads))
    sizes: Sizes = {}
    unlocked = 0
    for spec in environments:
        if not spec.tensorflow:
            continue
        if lock := locker.cached(spec):
            sizes |= _exact_sizes(downloads, lock.archives)
        else:
            sizes |= _likely_sizes(locker, spec)
            unlocked += 1
    return Estimate(sum(sizes.values()), unlocked)


def _exact_sizes(downloads: Downloads, archives: Iterable[Archive]) -> Sizes:
    return {archive.sha256: archive.size for archive in downloads.missing(archives)}


def _likely_sizes(locker: Locker, spec: EnvironmentSpec) -> Sizes:
    python = spec.pythons[0]
    try:
        wheel = locker.tensorflow_wheel(spec, python).archive
    except CellError:
        return {}
    sizes = _exact_sizes(locker.downloads, [wheel])
    sizes[python] = TYPICAL_PYTHON
    sizes[wheel.sha256, spec.as_of] = TYPICAL_COMPANIONS
    if spec.cuda:
        major = Version(spec.cuda).major
        sizes[spec.cuda, spec.cudnn] = TYPICAL_CUDA.get(major, 0)
    for line in spec.forced:
        requirement = Requirement(line)
        names = [requirement.name, *(f"{requirement.name}[{extra}]" for extra in requirement.extras)]
        sizes[line, spec.as_of] = sum(BRINGS_ITS_OWN_CUDA.get(name, 0) for name in names)
    return sizes
