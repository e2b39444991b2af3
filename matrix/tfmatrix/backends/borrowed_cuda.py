"""CUDA that no channel has, taken from an image or a folder."""

import io
import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePath, PurePosixPath

from tfmatrix.backends import table
from tfmatrix.backends.base import ImageStore, Unavailable
from tfmatrix.backends.install import link_libdevice
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.stop import Stop
from tfmatrix.util.files import digest, remove_tree, write_atomic

LIBRARY = re.compile(r"lib(cu(dart|blas|fft|rand|solver|sparse|dnn|pti)|nccl)\.so\.[\d.]+|libdevice[\w.]*\.bc")
REQUIRED = ("cudart", "cublas", "cufft", "curand", "cusolver")
FIX = "Name an image or a folder that has them with --cuda-from."
STAND_INS = "borrowed"

OpenImages = Callable[[Context], ImageStore]


def borrow(context: Context, lock: Lock, open_images: OpenImages) -> Path:
    """A folder with the libraries in lib/. Its name changes when they do."""
    imported = _stand_in(context, lock)
    if imported:
        return imported
    source = _source_of(context, lock, open_images)
    key = digest(source.identity)
    label = f"CUDA {lock.cuda} from {lock.cuda_from}"
    prefix = context.cache.use(f"prefixes/{key}", label)
    libraries = prefix / "lib"
    with context.exclusive(f"prefix-{key}"):
        if not (prefix / "ready").exists():
            remove_tree(prefix)
            libraries.mkdir(parents=True)
            with context.events.activity(f"Copying {label}"):
                source.copy_to(libraries)
            link_libdevice(prefix)
            (prefix / "ready").touch()
    missing = _missing(lock, libraries)
    if missing:
        raise CellError(Kind.BUILD, f"{lock.cuda_from} lacks {', '.join(missing)}. {FIX}")
    return prefix


def note_stand_in(root: Path, lock: Lock, prefix: Path) -> None:
    """Tell the host that imports `root` which prefix has the libraries, since it cannot get them from their source."""
    write_atomic(root / STAND_INS / digest(lock.cuda_from), prefix.name)


def _stand_in(context: Context, lock: Lock) -> Path | None:
    note = context.cache.root / STAND_INS / digest(lock.cuda_from)
    is_a_folder_here = lock.cuda_from.startswith("/") and Path(lock.cuda_from).exists()
    if is_a_folder_here or not note.exists():
        return None
    prefix = context.cache.use(f"prefixes/{Path(note.read_text()).name}")
    if _missing(lock, prefix / "lib"):
        return None
    return prefix


def open_any_images(context: Context) -> ImageStore:
    """The images of the first engine that answers, for a backend that has none of its own."""
    unavailable = []
    for name in table.with_images():
        try:
            return table.load(name).open_images(context)
        except Unavailable as error:
            unavailable.append(error)
    raise unavailable[0]


def _source_of(context: Context, lock: Lock, open_images: OpenImages) -> "_Folder | _Image":
    if lock.cuda_from.startswith("/"):
        return _Folder(Path(lock.cuda_from))
    try:
        return _Image(open_images(context), lock.cuda_from, context.stop)
    except (Unavailable, CellError) as error:
        problem = f"The libraries of CUDA {lock.cuda} come from {lock.cuda_from}. {error} {FIX}"
        raise CellError(Kind.BUILD, problem) from None


def _missing(lock: Lock, libraries: Path) -> list[str]:
    cudnn_major = lock.cudnn.partition(".")[0]
    needed = [f"lib{name}.so.{lock.cuda}" for name in REQUIRED]
    needed.append(f"libcudnn.so.{cudnn_major}")
    missing = [name for name in needed if not (libraries / name).exists()]
    if missing:
        return missing
    # The dots keep cuDNN 7.10 from passing for 7.1.
    exact_cudnn = f"libcudnn.so.{lock.cudnn}"
    for path in libraries.iterdir():
        if f"{path.name}.".startswith(f"{exact_cudnn}."):
            return []
    return [exact_cudnn]


def _is_library(path: PurePath) -> bool:
    return bool(LIBRARY.fullmatch(path.name)) and "stubs" not in path.parts


class _Folder:
    def __init__(self, folder: Path) -> None:
        self._files = sorted(path for path in folder.rglob("lib*") if _is_library(path) and path.is_file())
        self.identity = []
        for path in self._files:
            stat = path.stat()
            self.identity.append((str(path), stat.st_size, stat.st_mtime_ns))

    def copy_to(self, target: Path) -> None:
        for path in self._files:
            real = path.resolve()
            copy = target / real.name
            if not copy.exists():
                shutil.copyfile(real, copy)
            link = target / path.name
            if not link.exists():
                link.symlink_to(real.name)


class _Image:
    def __init__(self, images: ImageStore, name: str, stop: Stop) -> None:
        self._images = images
        self._name = name
        self._stop = stop
        self.identity = images.fetch(name)

    def copy_to(self, target: Path) -> None:
        with self._images.exported(self._name) as chunks:
            stream = io.BufferedReader(_ChunksAsFile(chunks))
            with tarfile.open(fileobj=stream, mode="r|") as tar:
                for member in tar:
                    self._stop.check()
                    _extract_library(tar, member, target)


def _extract_library(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    """Every library goes straight into `target`, so a link keeps only the last part of the path that it points to."""
    path = PurePosixPath(member.name)
    place = target / path.name
    if not _is_library(path) or place.is_symlink() or place.exists():
        return
    if member.issym() or member.islnk():
        linked = PurePosixPath(member.linkname).name
        if linked != path.name:
            place.symlink_to(linked)
        return
    content = tar.extractfile(member)
    if content:
        with place.open("wb") as copy:
            shutil.copyfileobj(content, copy)


class _ChunksAsFile(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if not self._unread:
            self._unread = memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._unread))
        buffer[:count] = self._unread[:count]
        self._unread = self._unread[count:]
        return count
