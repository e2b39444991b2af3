"""CUDA that no channel has, taken from an image or a folder."""

import io
import re
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from tfmatrix.backends.docker.engine import Engine, NoEngine
from tfmatrix.backends.install import link_libdevice
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Lock
from tfmatrix.runtime.context import Context
from tfmatrix.util.files import digest, remove_tree

WANTED = re.compile(r"lib(cu(dart|blas|fft|rand|solver|sparse|dnn|pti)|nccl)\.so\.[\d.]+|libdevice[\w.]*\.bc")
FIX = "Name an image or a folder that has them with --cuda-from."


def borrow(context: Context, lock: Lock) -> Path:
    """A folder with the libraries in lib/. Its name changes when they do."""
    source = lock.cuda_from
    if source.startswith("/"):
        files = sorted(path for path in Path(source).rglob("lib*") if _is_wanted(path) and path.is_file())
        identity: object = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    else:
        try:
            engine = Engine(context)
            identity = engine.image_id(source) or engine.pull(source)
        except (NoEngine, CellError) as error:
            raise CellError("build", f"The libraries of CUDA {lock.cuda} come from {source}. {error} {FIX}") from None
    key = digest(identity)
    target = context.cache.use(f"prefixes/{key}", f"CUDA {lock.cuda} from {source}")
    with context.exclusive(f"prefix-{key}"):
        if not (target / "ready").exists():
            remove_tree(target)
            (target / "lib").mkdir(parents=True)
            with context.events.activity(f"Copying CUDA {lock.cuda} from {source}"):
                if source.startswith("/"):
                    _from_folder(files, target / "lib")
                else:
                    _from_image(engine, source, target / "lib")
            link_libdevice(target)
            (target / "ready").touch()
    needed = [f"lib{name}.so.{lock.cuda}" for name in ("cudart", "cublas", "cufft", "curand", "cusolver")]
    cudnn = f"libcudnn.so.{lock.cudnn}"
    missing = [
        name
        for name in (*needed, f"libcudnn.so.{lock.cudnn.partition('.')[0]}")
        if not (target / "lib" / name).exists()
    ]
    if not missing and not any(f"{path.name}.".startswith(f"{cudnn}.") for path in (target / "lib").iterdir()):
        missing = [cudnn]
    if missing:
        raise CellError("build", f"{source} lacks {', '.join(missing)}. {FIX}")
    return target


def _is_wanted(path: PurePosixPath | Path) -> bool:
    return bool(WANTED.fullmatch(path.name)) and "stubs" not in path.parts


def _from_folder(files: list[Path], target: Path) -> None:
    for path in files:
        real = path.resolve()
        if not (target / real.name).exists():
            shutil.copyfile(real, target / real.name)
        if not (target / path.name).exists():
            (target / path.name).symlink_to(real.name)


def _from_image(engine: Engine, image: str, target: Path) -> None:
    with engine.exported(image) as chunks, tarfile.open(fileobj=io.BufferedReader(_Chunks(chunks)), mode="r|") as tar:
        for member in tar:
            engine.context.stop.check()
            name = PurePosixPath(member.name)
            place = target / name.name
            if not _is_wanted(name) or place.is_symlink() or place.exists():
                continue
            if member.issym() or member.islnk():
                if (linked := PurePosixPath(member.linkname).name) != name.name:
                    place.symlink_to(linked)
            elif stream := tar.extractfile(member):
                with place.open("wb") as copy:
                    shutil.copyfileobj(stream, copy)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._rest))
        buffer[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
