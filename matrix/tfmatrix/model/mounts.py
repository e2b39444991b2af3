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
        if self.writable:
            return f"{self.source}:{self.target}:rw"
        return f"{self.source}:{self.target}:ro"


def parse_mount(text: str, folder: Path = Path()) -> Mount:
    parts = text.split(":")
    mode = "ro"
    if len(parts) > 1 and parts[-1] in ("rw", "ro"):
        mode = parts.pop()
    if len(parts) > 2 or "" in parts:
        raise UserError(f"{text!r} is not SRC[:DST][:rw].", "Write it like /disk/images:data or ./cache:rw.")

    source = user_path(parts[0], folder).resolve()
    if not source.exists():
        raise UserError(f"There is no file or folder {source} to mount.", "Check the path.")
    target = _target(parts, source)
    if ".." in target.parts or not target.name:
        raise UserError(f"Data cannot be mounted at {target}.", "Name a place such as data or /data, without `..`.")
    return Mount(source, target, writable=mode == "rw")


def _target(parts: list[str], source: Path) -> PurePosixPath:
    """Without DST, the data keeps the path as it was written, so a script's own way of naming it works."""
    if len(parts) == 2:
        return PurePosixPath(parts[1])
    written = Path(parts[0]).expanduser()
    if ".." in written.parts:
        return PurePosixPath(source.name)
    return PurePosixPath(written)
