"""The cache's folder on disk."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from tfmatrix.runtime import scratch, usage
from tfmatrix.util.errors import UserError


def default_cache() -> Path:
    written = os.environ.get("TFMATRIX_CACHE") or platformdirs.user_cache_dir("tfmatrix")
    return Path(written).expanduser().resolve()


@dataclass(frozen=True)
class CacheFolder:
    root: Path

    def folder(self, *parts: str) -> Path:
        """A folder inside the cache, which is made if it is missing."""
        path = self.root.joinpath(*parts)
        try:
            path.mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            problem = f"Cannot make the cache folder {path}: {error.strerror}."
            raise UserError(problem, "Set TFMATRIX_CACHE to a folder that you can write.") from None
        return path

    def is_writable(self) -> bool:
        try:
            return os.access(self.folder(), os.W_OK)
        except (UserError, OSError):
            return False

    def scratch(self) -> Path:
        """This process's own temporary folder, on the cache's disk."""
        return scratch.own_folder(self.folder("scratch"))

    def use(self, item: str, label: str = "", needs: Iterable[str] = ()) -> Path:
        """Keep an item of the cache from being removed, and return where it is or will be."""
        self.folder("used")
        usage.use(self.root, item, label, needs)
        return self.root / item
