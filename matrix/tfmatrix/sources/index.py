"""What the package index lists, kept in the cache so that a warm run needs no network."""

import functools
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urljoin

import httpx
from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from tfmatrix.runtime.context import Context
from tfmatrix.sources.http import RETRIES, Unreachable, client, retrying
from tfmatrix.sources.settings import read_sources, without_credentials
from tfmatrix.util import versions
from tfmatrix.util.files import digest, read_cached, write_json

FRESH_SECONDS = 6 * 3600
GLIBC_MINOR = 31
"""Locks take wheels for glibc up to 2.31, so that one lock installs on every supported base."""
PLATFORMS = (
    *(f"manylinux_2_{number}_x86_64" for number in range(GLIBC_MINOR, 4, -1)),
    *(f"{name}_x86_64" for name in ("manylinux2014", "manylinux2010", "manylinux1", "linux")),
)


@dataclass(frozen=True)
class File:
    filename: str
    version: str
    url: str
    sha256: str = ""
    size: int = 0
    uploaded: str = ""
    requires_python: str = ""
    yanked: bool = False

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    def allows(self, python: str) -> bool:
        try:
            return SpecifierSet(self.requires_python).contains(f"{python}.99")
        except InvalidSpecifier:
            return True


@functools.cache
def _ranks(python: str) -> dict[tags.Tag, int]:
    number = versions.parse(python).release[:2]
    abi = f"cp{number[0]}{number[1]}{'m' if number < (3, 8) else ''}"
    ordered = [
        *tags.cpython_tags(number, [abi], PLATFORMS),
        *tags.compatible_tags(number, abi.removesuffix("m"), PLATFORMS),
    ]
    return {tag: rank for rank, tag in enumerate(ordered)}


@functools.lru_cache(maxsize=65536)
def wheel_rank(filename: str, python: str) -> int | None:
    """Lower is better. None means that the wheel does not install on this Python."""
    ranks = _ranks(python)
    return min((ranks[tag] for tag in parse_wheel_filename(filename)[3] if tag in ranks), default=None)


class Project:
    """One project's files that are of use on Linux x86-64, by version."""

    def __init__(self, name: str, files: list[File]) -> None:
        self.name = name
        self.releases: dict[Version, list[File]] = defaultdict(list)
        for file in files:
            self.releases[Version(file.version)].append(file)
        self.releases = dict(sorted(self.releases.items()))
        self.yanked = {version for version, found in self.releases.items() if all(file.yanked for file in found)}

    def wheel(self, version: Version, python: str) -> File | None:
        ranked = [
            (rank, file)
            for file in self.releases.get(version, ())
            if file.is_wheel and (rank := wheel_rank(file.filename, python)) is not None and file.allows(python)
        ]
        return min(ranked, key=lambda pair: pair[0])[1] if ranked else None

    def pythons(self, version: Version) -> list[str]:
        """The Pythons that this release has a compiled wheel for, oldest first."""
        found = {
            f"{tag.interpreter[2]}.{tag.interpreter[3:]}"
            for file in self.releases.get(version, ())
            if file.is_wheel
            for tag in parse_wheel_filename(file.filename)[3]
            if tag.interpreter.startswith("cp")
        }
        return sorted(found, key=Version)

    def installable(self, version: Version, python: str) -> File | None:
        """A wheel, or the source of a release that has no compiled wheels and so is likely to build anywhere."""
        sources = (f for f in self.releases.get(version, ()) if not f.is_wheel and f.allows(python))
        return self.wheel(version, python) or (None if self.pythons(version) else next(sources, None))

    def select(self, expression: str) -> list[Version]:
        return versions.select(self.name, expression, list(self.releases), self.yanked)


class Index:
    def __init__(self, context: Context, refresh: bool = False) -> None:
        self.context = context
        self.sources = read_sources()
        self.refreshes = refresh
        self._projects: dict[str, Project] = {}
        self._fetched: set[str] = set()
        self._guards: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def project(self, name: str, refresh: bool = False) -> Project:
        """A project that the index does not know has no releases."""
        name = canonicalize_name(name)
        with self._guards[name]:
            if name not in self._projects or (refresh and name not in self._fetched):
                self._projects[name] = Project(name, self._files(name, refresh or self.refreshes))
            return self._projects[name]

    def _files(self, name: str, refresh: bool) -> list[File]:
        path = self.context.cache.folder("index", digest(self.sources.indexes)) / f"{name}.json"
        kept = read_cached(path, list[File])
        if kept and not refresh and time.time() - path.stat().st_mtime < FRESH_SECONDS:
            return kept
        self._fetched.add(name)
        try:
            pages = (self._fetch(f"{index}/{name}/", patient=kept is None) for index in self.sources.indexes)
            files = next(filter(None, pages), [])
        except Unreachable:
            if kept is None:
                raise
            self.context.events.notice("The package index does not answer, so the cached list of versions is used.")
            return kept
        write_json(path, files)
        return files

    def _fetch(self, url: str, patient: bool) -> list[File]:
        def request() -> httpx.Response:
            accept = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
            timeout = httpx.USE_CLIENT_DEFAULT if patient else 5
            response = client().get(url, headers={"Accept": accept}, timeout=timeout)
            return response if response.status_code == 404 else response.raise_for_status()

        response = retrying(self.context, url, request, RETRIES if patient else 0)
        if response.status_code == 404:
            return []
        try:
            is_json = "json" in response.headers.get("Content-Type", "")
            entries = response.json()["files"] if is_json else _Links.read(response.text)
            return [file for entry in entries if (file := _file(entry, str(response.url)))]
        except (ValueError, KeyError, TypeError):
            raise Unreachable(f"{without_credentials(url)} is not a package index page.") from None


def _file(entry: dict[str, object], page: str) -> File | None:
    filename = str(entry["filename"])
    try:
        if filename.endswith(".whl"):
            _, version, _, wheel_tags = parse_wheel_filename(filename)
            if not any(tag.platform in (*PLATFORMS, "any") for tag in wheel_tags):
                return None
        else:
            _, version = parse_sdist_filename(filename)
    except ValueError:
        return None
    hashes = entry.get("hashes")
    return File(
        filename=filename,
        version=str(version),
        url=without_credentials(urljoin(page, str(entry["url"]))),
        sha256=hashes.get("sha256", "") if isinstance(hashes, dict) else "",
        size=int(str(entry.get("size") or 0)),
        uploaded=str(entry.get("upload-time") or "")[:10],
        requires_python=str(entry.get("requires-python") or ""),
        yanked=bool(entry.get("yanked")),
    )


class _Links(HTMLParser):
    """An index's HTML page, read into the entries that its JSON page would have."""

    entries: list[dict[str, object]]

    @classmethod
    def read(cls, page: str) -> list[dict[str, object]]:
        parser = cls()
        parser.entries = []
        parser.feed(page)
        return parser.entries

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        found = dict(attrs)
        url, _, fragment = (found.get("href") or "").partition("#")
        if tag == "a" and url:
            self.entries.append(
                {
                    "filename": unquote(url.partition("?")[0].rpartition("/")[2]),
                    "url": url,
                    "hashes": dict([fragment.partition("=")[::2]]),
                    "requires-python": found.get("data-requires-python"),
                    "upload-time": found.get("data-upload-time"),
                    "yanked": "data-yanked" in found,
                }
            )
