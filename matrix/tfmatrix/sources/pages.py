"""Reading a project's page of a package index, in its JSON form or its HTML form.

`pypi-simple` does not fit here. It drops the upload times of an HTML page, and dated locks need them.
"""

from dataclasses import dataclass
from html.parser import HTMLParser
from typing import Any
from urllib.parse import unquote, urljoin

import httpx
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from tfmatrix.sources.http import Unreachable
from tfmatrix.sources.settings import without_credentials
from tfmatrix.sources.wheel_tags import suits_platform

ACCEPTED_FORMS = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"

Entry = dict[str, Any]
"""One file, with the keys that a JSON page gives it."""


@dataclass(frozen=True)
class File:
    """A file that an index lists. The cache stores these fields."""

    filename: str
    version: str
    url: str
    sha256: str = ""
    size: int = 0
    uploaded: str = ""
    """The day of the upload, or nothing if the index does not say."""
    requires_python: str = ""
    yanked: bool = False

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")

    def allows(self, python: str) -> bool:
        """Whether the newest patch of this Python may use the file. A range that cannot be read forbids nothing."""
        try:
            return SpecifierSet(self.requires_python).contains(f"{python}.99")
        except InvalidSpecifier:
            return True


def read_page(response: httpx.Response, requested_url: str) -> list[File]:
    """The page's files that are of use on Linux x86-64."""
    page_url = str(response.url)
    project = requested_url.rstrip("/").rpartition("/")[2]
    files = []
    try:
        for entry in _entries(response):
            version = _usable_version(str(entry["filename"]), project)
            if version is not None:
                files.append(_file(entry, version, page_url))
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Unreachable(f"{without_credentials(requested_url)} is not a package index page.") from None
    return files


def _entries(response: httpx.Response) -> list[Entry]:
    if "json" in response.headers.get("Content-Type", ""):
        entries: list[Entry] = response.json()["files"]
        return entries
    parser = _LinkParser()
    parser.feed(response.text)
    return parser.entries


def _usable_version(filename: str, project: str) -> Version | None:
    """The file's version, unless it is a wheel for another platform, or neither a wheel nor a source archive."""
    try:
        if not filename.endswith(".whl"):
            return _version_of_a_source(filename, project)
        _name, version, _build, wheel_tags = parse_wheel_filename(filename)
    except ValueError:
        return None
    if not suits_platform(wheel_tags):
        return None
    return version


def _version_of_a_source(filename: str, project: str) -> Version:
    """An old one may have a hyphen in its version, as in functools32-3.2.3-2.tar.gz."""
    name, version = parse_sdist_filename(filename)
    if name.startswith(f"{project}-"):
        return Version(filename[len(project) + 1 :].removesuffix(".tar.gz").removesuffix(".zip"))
    return version


def _file(entry: Entry, version: Version, page_url: str) -> File:
    url = urljoin(page_url, str(entry["url"]))
    hashes = entry.get("hashes")
    if not isinstance(hashes, dict):
        hashes = {}
    upload_time = _text(entry, "upload-time")
    return File(
        filename=entry["filename"],
        version=str(version),
        url=without_credentials(url),
        sha256=hashes.get("sha256", ""),
        size=int(_text(entry, "size") or 0),
        uploaded=upload_time[: len("YYYY-MM-DD")],
        requires_python=_text(entry, "requires-python"),
        yanked=bool(entry.get("yanked")),
    )


def _text(entry: Entry, key: str) -> str:
    """Some indexes leave out a key that they have no value for, and others give it as null."""
    return str(entry.get(key) or "")


class _LinkParser(HTMLParser):
    """Reads an HTML page into the entries that its JSON form would have."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[Entry] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = dict(attrs)
        url, _, fragment = _text(attributes, "href").partition("#")
        if tag != "a" or not url:
            return
        path, _, _query = url.partition("?")
        _folder, _, quoted_name = path.rpartition("/")
        algorithm, _, checksum = fragment.partition("=")
        entry = {
            "filename": unquote(quoted_name),
            "url": url,
            "hashes": {algorithm: checksum},
            "requires-python": attributes.get("data-requires-python"),
            "upload-time": attributes.get("data-upload-time"),
            "yanked": "data-yanked" in attributes,
        }
        self.entries.append(entry)
