"""Python and the older CUDA releases, from conda-forge through rattler."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import CondaPackage
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import GLIBC_MINOR
from tfmatrix.sources.settings import CONDA_FORGE, without_credentials
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.util.files import digest, read_cached, remove_tree, write_json

if TYPE_CHECKING:  # it is imported where it is used, since the pack that checks a GPU host leaves it out
    import rattler


class Conda:
    def __init__(self, downloads: Downloads) -> None:
        self.downloads = downloads
        self.context = downloads.context
        self._gateway: rattler.Gateway | None = None

    def solve(self, *specs: str) -> tuple[CondaPackage, ...]:
        """Solved once for each cache, so that environments share their Python and CUDA."""
        key = digest(specs)
        path = self.context.cache.folder("solved") / f"{key}.json"
        with self.context.exclusive(f"solve-{key}"):
            if kept := read_cached(path, tuple[CondaPackage, ...]):
                return kept
            try:
                records = asyncio.run(self._solve(specs))
            except Exception as error:  # rattler's errors share no base class
                detail = without_credentials(str(error))
                problem = f"conda-forge cannot give {', '.join(specs)}: {detail.strip().splitlines()[0]}"
                raise CellError("lock", problem, detail) from None
            packages = tuple(sorted(map(_package, records), key=lambda package: package.name))
            write_json(path, packages)
            return packages

    def _lists(self) -> rattler.Gateway:
        """Reading conda-forge's lists takes a second, so they are kept for as long as the cache keeps their files."""
        import rattler

        with self.context.exclusive("repodata"):
            is_kept = self.context.cache.use("repodata", "conda-forge's lists").exists()
            if self._gateway is None or not is_kept:
                self._gateway = rattler.Gateway(cache_dir=self.context.cache.folder("repodata"))
            return self._gateway

    async def _solve(self, specs: Sequence[str]) -> list[rattler.RepoDataRecord]:
        import rattler

        # A fixed system keeps the lock the same on every host.
        system = {"__glibc": f"2.{GLIBC_MINOR}", "__linux": "4.18", "__unix": "0"}
        return await rattler.solve(
            [self.downloads.index.sources.channel],
            specs,
            gateway=self._lists(),
            platforms=["linux-64", "noarch"],
            virtual_packages=[
                rattler.GenericVirtualPackage(
                    rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
                )
                for name, version in system.items()
            ],
        )

    def prefix(self, packages: Sequence[CondaPackage], label: str) -> Path:
        """The packages installed in the cache, where every environment that uses them finds them."""
        key = cache_key(packages)
        target = self.context.cache.use(f"prefixes/{key}", label)
        with self.context.exclusive(f"prefix-{key}"):
            if not (target / "ready").exists():
                remove_tree(target)
                self.install(packages, target, label)
                (target / "ready").touch()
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
                asyncio.run(
                    rattler.install(
                        records,
                        target,
                        cache_dir=unpacked,
                        execute_link_scripts=False,
                        show_progress=False,
                        alternative_target_prefix=moved_to,
                    )
                )
            except Exception as error:
                raise CellError("build", f"Cannot install {label}: {error}") from None
            finally:
                remove_tree(unpacked)


def _package(record: rattler.RepoDataRecord) -> CondaPackage:
    return CondaPackage(
        name=record.name.normalized,
        version=str(record.version),
        filename=record.file_name,
        url=f"{CONDA_FORGE}/{record.subdir}/{record.file_name}",
        sha256=(record.sha256 or b"").hex(),
        size=record.size or 0,
        build=str(record.build),
        subdir=record.subdir,
    )


def _record(package: CondaPackage, path: Path) -> rattler.RepoDataRecord:
    import rattler

    build, sha256 = rattler.BuildString(package.build), bytes.fromhex(package.sha256)
    record = rattler.PackageRecord(package.name, package.version, build, 0, package.subdir, sha256=sha256)
    return rattler.RepoDataRecord(record, package.filename, path.as_uri(), f"{CONDA_FORGE}/")
