"""The one store of downloaded files, by hash."""

import functools
import hashlib
import re
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote, urlsplit

import httpx

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive, CondaPackage
from tfmatrix.sources.http import Unreachable, client, retrying
from tfmatrix.sources.index import Index
from tfmatrix.sources.settings import CONDA_FORGE, PYPI
from tfmatrix.util import units
from tfmatrix.util.files import CHUNK_BYTES, sha256_of

FILES = "https://files.pythonhosted.org/packages"
HASHED_PATH = re.compile(r"/([0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/[^/?#]+)")
"""PyPI's own path to a file, which most mirrors keep."""
PARALLEL_DOWNLOADS = 6


def public_address(name: str, filename: str, url: str) -> str:
    """Where PyPI keeps a file that an index, perhaps a mirror, listed at `url`."""
    if match := HASHED_PATH.search(url):
        return f"{FILES}/{match[1]}"
    # PyPI redirects from this older form, which needs only the file's name.
    python_tag = "source"
    if filename.endswith(".whl"):
        python_tag = filename.split("-")[-3]
    return f"{FILES}/{python_tag}/{name[0]}/{name}/{quote(filename)}"


def _stamp_of(path: Path) -> tuple[str, int, int]:
    """It changes when the file is written."""
    status = path.stat()
    return str(path), status.st_size, status.st_ctime_ns


class _Progress:
    """Adds up the bytes of several downloads that run at once."""

    def __init__(self, archives: Iterable[Archive], report_total: Callable[[int], None]) -> None:
        # Every key is there from the start, so that no thread resizes the dict while another sums it.
        self._received = {archive.sha256: 0 for archive in archives}
        self._report_total = report_total

    def report(self, archive: Archive, received: int) -> None:
        self._received[archive.sha256] = received
        self._report_total(sum(self._received.values()))


class Downloads:
    def __init__(self, index: Index) -> None:
        self.index = index
        self.context = index.context
        self._sound: set[tuple[str, int, int]] = set()
        """The stamps of the files whose hashes it has seen. Locking and building both ask for the largest wheel."""

    def path(self, archive: Archive) -> Path:
        return self.context.cache.root / "files" / archive.sha256 / archive.filename

    def missing(self, archives: Iterable[Archive]) -> list[Archive]:
        return [archive for archive in archives if not self.path(archive).exists()]

    def adopt(self, source: Path) -> str:
        """Put a file that was made or named here into the store, and return its hash."""
        sha256 = sha256_of(source)
        self.context.cache.use(f"files/{sha256}", source.name)
        folder = self.context.cache.folder("files", sha256)
        target = folder / source.name
        with self.context.exclusive(f"file-{sha256}"):
            if not target.exists():
                partial = folder / "partial"
                shutil.copyfile(source, partial)
                partial.replace(target)
        return sha256

    def reserve(self, archives: Iterable[Archive]) -> None:
        """Keep these files from being removed from the cache while this process runs."""
        for archive in archives:
            self.context.cache.use(f"files/{archive.sha256}", archive.filename)

    def fetch(self, archives: Iterable[Archive], label: str, announce: bool = True) -> None:
        """Bring each file into the store. One that is there already is checked, and fetched again if it is damaged."""
        archives = list(archives)
        self.reserve(archives)
        missing = self.missing(archives)
        total = sum(archive.size for archive in missing)
        text = f"Downloading {label}: {units.plural(len(missing), 'file')}, {units.size(total)}"
        with (
            self.context.events.activity(text, total, announce=announce and bool(missing)) as update,
            ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool,
        ):
            fetch_one = functools.partial(self._fetch_one, progress=_Progress(archives, update))
            list(pool.map(fetch_one, archives))  # Reading the results raises the first error.

    def _fetch_one(self, archive: Archive, progress: _Progress) -> None:
        with self.context.exclusive(f"file-{archive.sha256}"):
            if self._is_sound(archive):
                return
            if not archive.url.startswith(("https://", "http://")):
                problem = f"{archive.filename} came from a local file or a repository, and is not in this cache."
                raise CellError(Kind.BUILD, f"{problem} Run the original command here once to make it.")
            try:
                self._download(archive, progress)
            except Unreachable as error:
                raise CellError(Kind.BUILD, f"{error} Check the network and the proxy settings.") from None

    def _is_sound(self, archive: Archive) -> bool:
        target = self.path(archive)
        if not target.exists():
            return False
        stamp = _stamp_of(target)
        if stamp not in self._sound and sha256_of(target) == archive.sha256:
            self._sound.add(stamp)
        return stamp in self._sound

    def _download(self, archive: Archive, progress: _Progress) -> None:
        """The file gets its name only once it has arrived whole."""
        partial = self.context.cache.folder("files", archive.sha256) / "partial"
        try:
            url = self._address(archive)
            retrying(self.context, url, lambda: self._stream(url, archive, partial, progress))
            partial.replace(self.path(archive))
            self._sound.add(_stamp_of(self.path(archive)))
        finally:
            partial.unlink(missing_ok=True)

    def _address(self, archive: Archive) -> str:
        """A lock holds public addresses. The user's mirror, if there is one, is where the file is fetched."""
        sources = self.index.sources
        if isinstance(archive, CondaPackage):
            return archive.url.replace(CONDA_FORGE, sources.channel, 1)
        has_mirror = sources.indexes != (PYPI,)
        if has_mirror and archive.url.startswith(FILES):
            for refresh in (False, True):  # The cached list may be older than the lock.
                project = self.index.project(archive.name, refresh)
                if listed := project.file_named(archive.filename):
                    return listed.url
        return archive.url

    def _credentials(self, url: str) -> tuple[str, str] | None:
        """The user name and password of an index on the same host. The addresses of files are stored without them."""
        host = urlsplit(url).hostname
        for index in map(httpx.URL, self.index.sources.indexes):
            if index.userinfo and index.host == host:
                return index.username, index.password
        return None

    def _stream(self, url: str, archive: Archive, partial: Path, progress: _Progress) -> None:
        checksum = hashlib.sha256()
        with client().stream("GET", url, auth=self._credentials(url)) as response, partial.open("wb") as stream:
            response.raise_for_status()
            for chunk in response.iter_bytes(CHUNK_BYTES):
                self.context.stop.check()
                checksum.update(chunk)
                stream.write(chunk)
                progress.report(archive, stream.tell())
        if checksum.hexdigest() != archive.sha256:
            raise Unreachable("what arrived does not have the locked hash")
