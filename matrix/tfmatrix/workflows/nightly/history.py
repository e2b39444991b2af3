"""A history's folder. Each host writes only under its own name, so several can share it."""

import contextlib
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import filelock

from tfmatrix.model.news import Night
from tfmatrix.store import formats
from tfmatrix.store.names import new_folder, safe_name
from tfmatrix.store.run import MARK as RUN_MARK
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError
from tfmatrix.util.file_locks import try_lock
from tfmatrix.util.files import remove_tree, to_compact_json, write_atomic
from tfmatrix.workflows.nightly.bulk import collector_paused

MARK = ".tfmatrix-history"
NIGHTS_KEPT = 365
SHARED_FILES = ("index.html", "latest", "grid.json", "grid.html", "grid.md", "junit.xml")


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def check(self) -> None:
        if self.folder.is_file() or Run(self.folder).has_plan:
            raise UserError(f"{self.folder} is a file or a single run.", "Name a folder for the history with --out.")
        taken = [name for name in (*SHARED_FILES, "runs", "nights") if (self.folder / name).exists()]
        if taken and not (self.folder / MARK).exists():
            raise UserError(f"A history would overwrite {self.folder / taken[0]}.", "Name a new or empty folder.")

    @contextlib.contextmanager
    def claimed(self, host: str) -> Iterator[None]:
        self.check()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):  # it may be another user's
                (self.folder / MARK).touch(exist_ok=False)
            self.nights_of(host).mkdir(parents=True, exist_ok=True)
            lock = (self.nights_of(host) / ".lock").open("a")
        except OSError as error:
            raise UserError(f"Cannot write in {self.folder}: {error.strerror}.", "Name another --out.") from None
        with lock:
            if not try_lock(lock.fileno()):
                raise UserError(f"A nightly run of {host} is still going in {self.folder}.", "Let it finish.")
            yield

    def nights_of(self, host: str) -> Path:
        return self.folder / "nights" / safe_name(host)

    def runs_of(self, host: str) -> Path:
        return self.folder / "runs" / safe_name(host)

    def run_of(self, night: Night) -> Run:
        return Run(self.runs_of(night.host) / safe_name(night.run))

    def new_run(self, host: str) -> Path:
        return new_folder("night", self.runs_of(host))

    @collector_paused()
    def nights(self, warn: Callable[[str], None], host: str | None = None) -> list[Night]:
        """Oldest first. A file that cannot be read costs that night, and no more."""
        found = []
        for path in self.nights_of(host).glob("*.json") if host else self.folder.glob("nights/*/*.json"):
            try:
                found.append(formats.NIGHT.read(path))
            except UserError as error:
                warn(f"{error.problem} That night is left out.")
        return sorted(found, key=lambda night: night.created)

    def _path(self, night: Night) -> Path:
        return self.nights_of(night.host) / f"{safe_name(night.run)}.json"

    def save(self, night: Night) -> None:
        write_atomic(self._path(night), to_compact_json(formats.NIGHT.document(night)), durable=True)

    @contextlib.contextmanager
    def publishing(self) -> Iterator[None]:
        """Hosts take turns at the files that they share. Where the disk has no locks, the last one wins."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(filelock.Timeout, OSError, NotImplementedError):
                stack.enter_context(filelock.FileLock(self.folder / ".pages", timeout=120, mode=0o666))
            yield

    def link_latest(self, night: Night) -> None:
        link, latest = self.folder / f".latest-{secrets.token_hex(4)}", self.folder / "latest"
        link.symlink_to(self.run_of(night).folder.relative_to(self.folder))
        if not latest.is_symlink() and (latest / RUN_MARK).exists():  # a copy of the history followed the link
            remove_tree(latest)
        link.replace(latest)

    def prune(self, nights: Sequence[Night], retain: int, needed: set[str]) -> None:
        """`nights` are one host's. Only folders that a nightly run made are ever removed."""
        newest = {night.run for night in nights[-retain:]} | needed
        made = [
            folder
            for folder in self.runs_of(nights[-1].host).glob("*/")
            if re.fullmatch(r"\d{8}-\d{6}-night(-\d+)?", folder.name) and not folder.is_symlink()
        ]
        for folder in sorted(made)[:-retain]:  # so the latest unfinished runs stay too
            if folder.name not in newest:
                remove_tree(folder)
        for night in nights[: -max(retain, NIGHTS_KEPT)]:
            if night.run not in needed:
                self._path(night).unlink(missing_ok=True)
