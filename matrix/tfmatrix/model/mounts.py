"""`--data SRC[:DST][:rw]`."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tfmatrix.util.errors import UserError
from tfmatrix.util.files import user_path


@dataclass(frozen=True)
class Mount:
    source: Path
    target: PurePosixPath
    """Absolute, or relative to the attempt's working folder."""
    writable: bool = False

    def __str__(self) -> str:
        return f"{self.source}:{self.target}:{'rw' if self.writable else 'ro'}"


def parse_mount(text: str, folder: Path = Path()) -> Mount:
    """Without DST, the data keeps the path as it was written, so a script's own way of naming it works."""
    parts = text.split(":")
    writable = len(parts) > 1 and parts[-1] in ("rw", "ro") and parts.pop() == "rw"
    if len(parts) > 2 or not all(parts):
        raise UserError(f"{text!r} is not SRC[:DST][:rw].", "Write it like /disk/images:data or ./cache:rw.")
    source, written = user_path(parts[0], folder).resolve(), Path(parts[0]).expanduser()
    if not source.exists():
        raise UserError(f"There is no file or folder {source} to mount.", "Check the path.")
    target = PurePosixPath(parts[1] if len(parts) == 2 else source.name if ".." in written.parts else written)
    if ".." in target.parts or not target.name:
        raise UserError(f"Data cannot be mounted at {target}.", "Name a place such as data or /data, without `..`.")
    return Mount(source, target, writable)
