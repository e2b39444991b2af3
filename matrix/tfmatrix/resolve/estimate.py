"""How much a plan would download."""

from collections.abc import Iterable

from packaging.version import Version

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve.locker import Locker
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index

MEGABYTE = 2**20
TYPICAL = {"python": 45 * MEGABYTE, "companions": 60 * MEGABYTE}
TYPICAL_CUDA = {10: 600 * MEGABYTE, 11: 1300 * MEGABYTE, 12: 2300 * MEGABYTE}


def estimate_download(index: Index, environments: Iterable[EnvironmentSpec]) -> tuple[int, int]:
    """The bytes, and how many environments have no lock yet. For those, only TensorFlow's own wheel is exact."""
    downloads = Downloads(index)
    locker, sizes, unlocked = Locker(Conda(downloads)), dict[object, int](), 0
    for wanted in environments:
        if lock := wanted.tensorflow and locker.cached(wanted):
            sizes |= {archive.sha256: archive.size for archive in downloads.missing(lock.archives)}
        elif wanted.tensorflow:
            unlocked += 1
            try:
                wheel, _ = locker.tensorflow_wheel(wanted, wanted.pythons[0])
            except CellError:
                continue
            sizes |= {archive.sha256: archive.size for archive in downloads.missing([wheel])}
            sizes |= {wanted.pythons[0]: TYPICAL["python"], (wheel.sha256, wanted.as_of): TYPICAL["companions"]}
            if wanted.cuda:
                sizes[wanted.cuda, wanted.cudnn] = TYPICAL_CUDA.get(Version(wanted.cuda).major, 0)
    return sum(sizes.values()), unlocked
