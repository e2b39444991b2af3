"""Python and the older CUDA releases, from conda-forge through rattler."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import CondaPackage
from tfmatrix.runtime import room
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.settings import CONDA_FORGE, without_credentials
from tfmatrix.sources.wheel_tags import GLIBC_MINOR
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util.files import digest, read_cached, remove_tree, write_json

# rattler is imported where it is used, since the pack that checks a GPU host leaves it out.
if TYPE_CHECKING:
    import rattler

FIXED_SYSTEM = {"__glibc": f"2.{GLIBC_MINOR}", "__linux": "4.18", "__unix": "0"}
"""What the solver is told of the host. It is fixed, so that a lock is the same on every host."""


class Conda:
    def __init__(self, downloads: Downloads) -> None:
        self.downloads = downloads
        self.context = downloads.context
        self._gateway: rattler.Gateway | None = None

    def solve(self, *specs: str) -> tuple[CondaPackage, ...]:
        """Each request is solved once for each cache, so that environments share their Python and CUDA."""
        key = digest(specs)
        path = self.context.cache.folder("solved") / f"{key}.json"
        with self.context.exclusive(f"solve-{key}"):
            if cached := read_cached(path, tuple[CondaPackage, ...]):
                return cached
            packages = self._solve_afresh(specs)
            write_json(path, packages)
            return packages

    def _solve_afresh(self, specs: Sequence[str]) -> tuple[CondaPackage, ...]:
        try:
            records = asyncio.run(self._ask_solver(specs))
        except Exception as error:  # rattler's errors share no base class.
            detail = without_credentials(str(error))
            first_line = detail.strip().splitlines()[0]
            raise CellError(Kind.LOCK, f"conda-forge cannot give {', '.join(specs)}: {first_line}", detail) from None
        packages = [_package(record) for record in records]
        packages.sort(key=lambda package: package.name)
        return tuple(packages)

    async def _ask_solver(self, specs: Sequence[str]) -> list[rattler.RepoDataRecord]:
        import rattler

        channel = self.downloads.index.sources.channel
        system = [_virtual_package(name, version) for name, version in FIXED_SYSTEM.items()]
        return await rattler.solve(
            [channel],
            specs,
            gateway=self._package_lists(),
            platforms=["linux-64", "noarch"],
            virtual_packages=system,
        )

    def _package_lists(self) -> rattler.Gateway:
        """Reading conda-forge's lists takes a second, so they are kept for as long as the cache keeps their files."""
        import rattler

        with self.context.exclusive("repodata"):
            folder = self.context.cache.use("repodata", "conda-forge's lists")
            if self._gateway is None or not folder.exists():
                self._gateway = rattler.Gateway(cache_dir=self.context.cache.folder("repodata"))
            return self._gateway

    def prefix(self, packages: Sequence[CondaPackage], label: str) -> Path:
        """The packages installed in the cache, where every environment that uses them finds them."""
        key = cache_key(packages)
        target = self.context.cache.use(f"prefixes/{key}", label)
        finished_mark = target / "ready"
        with self.context.exclusive(f"prefix-{key}"):
            if not finished_mark.exists():
                remove_tree(target)
                room.require([room.in_the_cache(self.context.cache.root, packages)], label)
                self.install(packages, target, label)
                finished_mark.touch()
        return target

    def install(self, packages: Sequence[CondaPackage], target: Path, label: str, moved_to: str | None = None) -> None:
        """Install into `target`, for use there or at `moved_to`."""
        import rattler

        self.downloads.fetch(packages, label)
        target.parent.mkdir(parents=True, exist_ok=True)
        unpacked = Path(tempfile.mkdtemp(dir=self.context.cache.scratch()))
        records = [_record(package, self.downloads.path(package)) for package in packages]
        with self.context.events.activity(f"Installing {label}"):
            try:
                installation = rattler.install(
                    records,
                    target,
                    cache_dir=unpacked,
                    execute_link_scripts=False,
                    show_progress=False,
                    alternative_target_prefix=moved_to,
                )
                asyncio.run(installation)
            except Exception as error:
                raise CellError(Kind.BUILD, f"Cannot install {label}: {error}") from None
            finally:
                remove_tree(unpacked)


def _virtual_package(name: str, version: str) -> rattler.GenericVirtualPackage:
    import rattler

    return rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))


def _package(record: rattler.RepoDataRecord) -> CondaPackage:
    """A record as a lock holds it: with the public address, whichever mirror listed it."""
    checksum = record.sha256 or b""
    return CondaPackage(
        name=record.name.normalized,
        version=str(record.version),
        filename=record.file_name,
        url=f"{CONDA_FORGE}/{record.subdir}/{record.file_name}",
        sha256=checksum.hex(),
        size=record.size or 0,
        build=str(record.build),
        subdir=record.subdir,
    )


def _record(package: CondaPackage, path: Path) -> rattler.RepoDataRecord:
    """A record that makes rattler install the file at `path`, and download nothing."""
    import rattler

    record = rattler.PackageRecord(
        name=package.name,
        version=package.version,
        build=rattler.BuildString(package.build),
        build_number=0,
        subdir=package.subdir,
        sha256=bytes.fromhex(package.sha256),
    )
    return rattler.RepoDataRecord(record, package.filename, path.as_uri(), f"{CONDA_FORGE}/")
