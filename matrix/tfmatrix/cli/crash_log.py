"""The log of a crash of tfmatrix itself, for the user to send with a report."""

import platform
import shlex
import sys
import tempfile
import traceback
from pathlib import Path

from tfmatrix import __version__
from tfmatrix.runtime.cache_folder import default_cache


def describe(error: BaseException) -> str:
    lines = [
        f"tfmatrix {__version__} on Python {platform.python_version()}, {platform.platform()}",
        f"Command: {shlex.join(['tfmatrix', *sys.argv[1:]])}",
        "",
        "".join(traceback.format_exception(error)),
    ]
    return "\n".join(lines)


def save(text: str) -> Path | None:
    """Write it in the cache, or else in the temporary folder. None if neither takes it."""
    try:
        return _write(text, default_cache() / "crashes")
    except (OSError, RuntimeError):
        pass
    try:
        return _write(text, Path(tempfile.gettempdir()))
    except OSError:
        return None


def _write(text: str, folder: Path) -> Path:
    """Only this user may read it, since the command may hold a secret."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=folder, prefix="tfmatrix-crash-", suffix=".log", delete=False) as log:
        log.write(text.encode(errors="backslashreplace"))
    return Path(log.name)
