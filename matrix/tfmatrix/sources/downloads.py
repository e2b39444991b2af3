"""The one store of downloaded files, by hash."""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, urlsplit

import httpx

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive, CondaPackage
from tfmatrix.sources.http import Unreachable, client, retrying
from tfmatrix.sources.index import Index
from tfmatrix.sources.settings import CONDA_FORGE, PYPI
from tfmatrix.util import units
from tfmatrix.util.files import sha256_of

FILES = "https://files.pythonhosted.org/packages"


def public_address(name: str, filename: str, url: str) -> str:
    """Where PyPI keeps a file that an index, perhaps a mirror, listed at `url`."""
    if match := re.search(r"/([0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/?#]+)", url):
        return f"{FILES}/{match[1]}"
    kind = filename.split("-")[-3] if filename.endswith(".whl") else "source"
    return f"{FILES}/{kind}/{name[0]}/{name}/{quote(filename)}"


class Downloads:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.context = index.context

    def path(self, archive: Archive) -> Path:
        return self.context.cache.root / "files" / archive.sha256 / archive.filename

    def missing(self, archives: Iterable[Archive]) -> list[Archive]:
        return [archive for archive in archives if not self.path(archive).exists()]

    def adopt(self, source: Path) -> str:
        """Put a file that was made or named here into the store, and return its hash."""
        sha256 = sha256_of(source)
        self.context.cache.use(f"files/{sha256}", source.name)
        target = self.context.cache.folder("files", sha256) / source.name
        with self.context.exclusive(f"file-{sha256}"):
            if not target.exists():
                Path(shutil.copyfile(source, target.with_name("partial"))).replace(target)
        return sha256

    def reserve(self, archives: Iterable[Archive]) -> None:
        for archive in archives:
            self.context.cache.use(f"files/{archive.sha256}", archive.filename)

    def fetch(self, archives: Iterable[Archive], label: str) -> None:
        """Bring each file into the store. One that is there already is checked, and fetched again if it is damaged."""
        self.reserve(wanted := list(archives))
        missing = self.missing(wanted)
        total = sum(archive.size for archive in missing)
        text = f"Downloading {label}: {units.plural(len(missing), 'file')}, {units.size(total)}"
        with self.context.events.activity(text, total, announce=bool(missing)) as update, ThreadPoolExecutor(6) as pool:
            received: dict[str, int] = dict.fromkeys((archive.sha256 for archive in wanted), 0)

            def one(archive: Archive) -> None:
                def report(count: int) -> None:
                    received[archive.sha256] = count
                    update(sum(received.values()))

                self._fetch(archive, report)

            list(pool.map(one, wanted))

    def _fetch(self, archive: Archive, report: Callable[[int], None]) -> None:
        target = self.path(archive)
        with self.context.exclusive(f"file-{archive.sha256}"):
            if target.exists() and sha256_of(target) == archive.sha256:
                return
            if not archive.url.startswith(("https://", "http://")):
                problem = f"{archive.filename} came from a local file or a repository, and is not in this cache."
                raise CellError("build", f"{problem} Run the original command here once to make it.")
            partial = self.context.cache.folder("files", archive.sha256) / "partial"
            try:
                url = self._address(archive)
                retrying(self.context, url, lambda: self._stream(url, archive, partial, report))
                partial.replace(target)
            except Unreachable as error:
                raise CellError("build", f"{error} Check the network and the proxy settings.") from None
            finally:
                partial.unlink(missing_ok=True)

    def _address(self, archive: Archive) -> str:
        """A lock holds public addresses. The user's mirror, if there is one, is where the file is fetched."""
        sources = self.index.sources
        if isinstance(archive, CondaPackage):
            return archive.url.replace(CONDA_FORGE, sources.channel, 1)
        if sources.indexes != (PYPI,) and archive.url.startswith(FILES):
            for refresh in (False, True):
                for files in self.index.project(archive.name, refresh).releases.values():
                    if listed := next((file for file in files if file.filename == archive.filename), None):
                        return listed.url
        return archive.url

    def _stream(self, url: str, archive: Archive, partial: Path, report: Callable[[int], None]) -> None:
        indexes = (httpx.URL(index) for index in self.index.sources.indexes)
        host = urlsplit(url).hostname
        auth = next(
            ((index.username, index.password) for index in indexes if index.userinfo and index.host == host), None
        )
        checksum = hashlib.sha256()
        with client().stream("GET", url, auth=auth) as response, partial.open("wb") as stream:
            for chunk in response.raise_for_status().iter_bytes(2**20):
                self.context.stop.check()
                checksum.update(chunk)
                stream.write(chunk)
                report(stream.tell())
        if checksum.hexdigest() != archive.sha256:
            raise Unreachable("what arrived does not have the locked hash")
