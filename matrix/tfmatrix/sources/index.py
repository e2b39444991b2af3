"""What the package index lists, kept in the cache so that a warm run needs no network."""

import contextlib
import dataclasses
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

import httpx
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.runtime.context import Context
from tfmatrix.sources.http import Refused, Unreachable, client, retrying
from tfmatrix.sources.pages import ACCEPTED_FORMS, File, read_page
from tfmatrix.sources.settings import Sources, read_sources, without_credentials
from tfmatrix.sources.wheel_tags import best_wheel, tags_of
from tfmatrix.util import versions
from tfmatrix.util.files import digest, read_cached, write_json

FRESH_SECONDS = 6 * 3600
IMPATIENT_SECONDS = 5
"""How long the index gets to answer when a cached list could be used in its place."""
ANY_PROJECT = "wheel"
"""Its page is asked for only to see whether an index answers."""


class Project:
    """One project's files that are of use on Linux x86-64, by version."""

    def __init__(self, name: str, files: list[File]) -> None:
        by_version: dict[Version, list[File]] = defaultdict(list)
        for file in files:
            by_version[Version(file.version)].append(file)
        self.name = name
        self.releases = dict(sorted(by_version.items()))
        self.yanked = {version for version, release in by_version.items() if _is_yanked(release)}

    def wheel(self, version: Version, python: str) -> File | None:
        """The release's best wheel for this Python."""
        wheels = [file for file in self._wheels(version) if file.allows(python)]
        best = best_wheel([file.filename for file in wheels], python)
        for file in wheels:
            if file.filename == best:
                return file
        return None

    def pythons(self, version: Version) -> list[str]:
        """The Pythons that this release has a compiled wheel for, oldest first."""
        pythons = set()
        for wheel in self._wheels(version):
            for tag in tags_of(wheel.filename):
                if tag.interpreter.startswith("cp"):
                    digits = tag.interpreter.removeprefix("cp")
                    pythons.add(f"{digits[0]}.{digits[1:]}")
        return sorted(pythons, key=Version)

    def installable(self, version: Version, python: str) -> File | None:
        """A wheel, or the source of a release that has no compiled wheels and so is likely to build anywhere."""
        if wheel := self.wheel(version, python):
            return wheel
        if self.pythons(version):
            return None
        for file in self.releases.get(version, ()):
            if not file.is_wheel and file.allows(python):
                return file
        return None

    def file_named(self, filename: str) -> File | None:
        for release in self.releases.values():
            for file in release:
                if file.filename == filename:
                    return file
        return None

    def select(self, expression: str) -> list[Version]:
        return versions.select(self.name, expression, list(self.releases), self.yanked)

    def _wheels(self, version: Version) -> list[File]:
        return [file for file in self.releases.get(version, ()) if file.is_wheel]


def _is_yanked(release: list[File]) -> bool:
    return all(file.yanked for file in release)


class _Listing(NamedTuple):
    files: list[File]
    passed_over: dict[str, str]
    """The extra indexes that should have been asked first, each with why it could not be."""


def _is_a_namesake(files: list[File], cached: list[File] | None) -> bool:
    """Whether these are of another project than the one that had the name while every index answered."""
    if not cached:
        return False
    return {file.filename for file in cached}.isdisjoint(file.filename for file in files)


class Index:
    def __init__(self, context: Context, refresh: bool = False) -> None:
        self.context = context
        self.sources = read_sources()
        self.refreshes = refresh
        self._projects: dict[str, Project] = {}
        self._fetched: set[str] = set()
        self._guards: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self._outages: dict[str, str] = {}
        self._warned_of: set[str] = set()
        self._tried: set[str] = set()
        self._trial_guard = threading.Lock()

    def project(self, name: str, refresh: bool = False) -> Project:
        """A project that the index does not know has no releases. Each is fetched at most once, even to refresh."""
        name = canonicalize_name(name)
        with self._guards[name]:
            must_fetch = refresh and name not in self._fetched
            if must_fetch or name not in self._projects:
                files = self._files(name, refresh or self.refreshes)
                self._projects[name] = Project(name, files)
            return self._projects[name]

    def listings(self) -> dict[str, list[File]]:
        """The files of each project that has been asked for."""
        listed = {}
        for name, project in self._projects.items():
            listed[name] = [file for release in project.releases.values() for file in release]
        return listed

    def adopt(self, name: str, files: list[File]) -> None:
        """Take a list from another host. It counts as old, so it is used only while the index does not answer."""
        path = self._cache_file(name)
        write_json(path, files)
        os.utime(path, (0, 0))

    @property
    def outage(self) -> str:
        """Why an extra index has been set aside, if one has."""
        return next(iter(self._outages.values()), "")

    def refuse_during_outage(self, problem: str) -> None:
        """The index that is down may have what is missing, so nothing may be skipped or loosened for lack of it."""
        if self.outage:
            raise Unreachable(f"{self.outage} Without that index: {problem}")

    def sources_that_answer(self, names: Iterable[str] = ()) -> Sources:
        """The indexes for uv, which stops at one that is down. They have to suffice for the projects in `names`."""
        with self._trial_guard:
            for index in self.sources.extra_indexes:
                if index not in self._tried:
                    with contextlib.suppress(Unreachable):
                        self._fetch_from_extra(index, ANY_PROJECT, patient=True)
                    self._tried.add(index)
        if self.outage:
            for name in names:
                cached = read_cached(self._cache_file(name), list[File])
                self._listing(name, cached, patient=True)
        answering = tuple(index for index in self.sources.extra_indexes if index not in self._outages)
        return dataclasses.replace(self.sources, extra_indexes=answering)

    def _cache_file(self, name: str) -> Path:
        return self.context.cache.folder("index", digest(self.sources.indexes)) / f"{name}.json"

    def _files(self, name: str, refresh: bool) -> list[File]:
        path = self._cache_file(name)
        cached = read_cached(path, list[File])
        if cached and not refresh and _is_fresh(path):
            return cached
        self._fetched.add(name)
        try:
            listing = self._listing(name, cached, patient=cached is None)
        except Unreachable:
            if cached is None:
                raise
            self.context.events.notice("The package index does not answer, so the cached list of versions is used.")
            return cached
        if not listing.passed_over:
            write_json(path, listing.files)
        return listing.files

    def _listing(self, name: str, cached: list[File] | None, patient: bool) -> _Listing:
        """An extra index that is down is passed over, unless the project seems to be one of its own."""
        listing = self._from_first_index_with(name, patient)
        if not listing.passed_over:
            return listing
        if not listing.files or _is_a_namesake(listing.files, cached):
            reason = next(iter(listing.passed_over.values()))
            raise Unreachable(f"{reason} No other index can stand in for it with {name}.")
        for index, reason in listing.passed_over.items():
            self._warn_of(index, reason)
        return listing

    def _from_first_index_with(self, name: str, patient: bool) -> _Listing:
        passed_over: dict[str, str] = {}
        for index in self.sources.extra_indexes:
            try:
                if files := self._fetch_from_extra(index, name, patient):
                    return _Listing(files, passed_over)
            except Refused:
                raise
            except Unreachable as error:
                passed_over[index] = str(error)
        return _Listing(self._fetch(f"{self.sources.index}/{name}/", patient), passed_over)

    def _fetch_from_extra(self, index: str, name: str, patient: bool) -> list[File]:
        """An index that has had all of its time and tries is set aside, and not asked again."""
        if index in self._outages:
            raise Unreachable(self._outages[index])
        try:
            return self._fetch(f"{index}/{name}/", patient)
        except Unreachable as error:
            if patient and not isinstance(error, Refused):
                self._outages[index] = str(error)
                self._warn_of(index, str(error))
            raise

    def _warn_of(self, index: str, reason: str) -> None:
        if index not in self._warned_of:
            self._warned_of.add(index)
            warning = f"The extra index {without_credentials(index)} is down, so only the others are used."
            self.context.events.notice(f"{warning} {reason}")

    def _fetch(self, url: str, patient: bool) -> list[File]:
        if patient:
            response = retrying(self.context, url, lambda: _get_page(url, client().timeout))
        else:
            timeout = httpx.Timeout(IMPATIENT_SECONDS)
            response = retrying(self.context, url, lambda: _get_page(url, timeout), retries=0)
        if response.status_code == HTTPStatus.NOT_FOUND:
            return []
        return read_page(response, url)


def _is_fresh(path: Path) -> bool:
    age = time.time() - path.stat().st_mtime
    return age < FRESH_SECONDS


def _get_page(url: str, timeout: httpx.Timeout) -> httpx.Response:
    """A missing page is an answer, and no error: the index does not have the project."""
    response = client().get(url, headers={"Accept": ACCEPTED_FORMS}, timeout=timeout)
    if response.status_code != HTTPStatus.NOT_FOUND:
        response.raise_for_status()
    return response
