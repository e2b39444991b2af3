"""Reading what users wrote, and writing so that a kill leaves no half file."""

import hashlib
import json
import os
import secrets
import shutil
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from tfmatrix.util.errors import UserError

T = TypeVar("T")
CHUNK_BYTES = 2**20


def user_path(text: str, folder: Path = Path()) -> Path:
    """A path as a user wrote it, from `folder`. It need not exist, but asking whether it does cannot fail."""
    try:
        path = folder / Path(text).expanduser()
        path.resolve().exists()
    except OSError as error:
        raise _not_a_path(text, error.strerror) from None
    except (ValueError, RuntimeError) as error:
        raise _not_a_path(text, str(error).rstrip(".")) from None
    return path


def _not_a_path(text: str, reason: str | None) -> UserError:
    return UserError(f"{text[:200]!r} cannot be a path here: {reason}.", "Check the path.")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.", "Check the path and its permissions.") from None


def read_text(path: Path) -> str:
    return decoded(read_bytes(path), str(path))


def decoded(data: bytes, place: str) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, and give every line ending as LF."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{place}:{line} is not UTF-8 or UTF-16 text.", "Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def force_to_disk(path: Path) -> None:
    """Wait until a file's content, or a folder's list of names, would survive a loss of power."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomic(path: Path, content: str | bytes, durable: bool = False) -> None:
    """A kill leaves the old file or the new one. With `durable`, so does a loss of power."""
    if isinstance(content, str):
        content = content.encode(errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        partial.write_bytes(content)
        if durable:
            force_to_disk(partial)
        partial.replace(path)
        if durable:
            force_to_disk(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def to_json(value: object) -> bytes:
    compact = msgspec.json.encode(value)
    return msgspec.json.format(compact, indent=1) + b"\n"


def to_compact_json(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"


def write_json(path: Path, value: object) -> None:
    write_atomic(path, to_json(value))


def read_cached(path: Path, shape: type[T]) -> T | None:
    """Read a file of the cache. One that is missing or damaged is simply made again."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError, RecursionError):
        return None


def digest(*values: Any, length: int = 16) -> str:
    """A short name for the values, which is the same on every host and in every run."""
    encoded = msgspec.json.encode(values, order="deterministic")
    return hashlib.sha256(encoded).hexdigest()[:length]


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def chunks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk


def extract_file(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Write one plain file, which must stay inside `folder`. Before Python 3.11.4, tarfile has no filter for that."""
    content = archive.extractfile(member)
    target = folder / member.name
    if content is None or not target.resolve().is_relative_to(folder.resolve()):
        raise tarfile.TarError(f"{member.name} is no file inside the archive")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as stream:
        shutil.copyfileobj(content, stream, CHUNK_BYTES)
    if member.mode & stat.S_IXUSR:
        target.chmod(0o755)


def is_plain_file(path: Path) -> bool:
    """True for a regular file that is not a link. What a cell wrote is read only if it passes this."""
    return os.path.isfile(path) and not path.is_symlink()


def remove_tree(path: Path) -> None:
    """Remove a folder, even one in which a script took away its own write permission."""
    shutil.rmtree(path, ignore_errors=True)
    if path.is_dir() and not path.is_symlink():
        _restore_permissions(path)
        shutil.rmtree(path, ignore_errors=True)


def _restore_permissions(top: Path) -> None:
    """Let this user into each folder of theirs under `top`. No link is followed."""
    top.chmod(stat.S_IRWXU)
    for parent, folder_names, _file_names in os.walk(top):
        for name in folder_names:
            folder = Path(parent, name)
            if not folder.is_symlink() and folder.stat().st_uid == os.getuid():
                folder.chmod(stat.S_IRWXU)
