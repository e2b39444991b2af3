"""A history's folder. Each host writes only under its own name, so several can share it."""

import contextlib
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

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
NAME_OF_A_RUN = re.compile(r"\d{8}-\d{6}-night(-\d+)?")
SECONDS_TO_WAIT_FOR_A_TURN = 120


class History:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def check(self) -> None:
        """Refuse a folder that holds something other than a history."""
        if self.folder.is_file() or Run(self.folder).has_plan:
            raise UserError(f"{self.folder} is a file or a single run.", "Name a folder for the history with --out.")
        if (self.folder / MARK).exists():
            return
        for name in (*SHARED_FILES, "runs", "nights"):
            path = self.folder / name
            if path.exists():
                raise UserError(f"A history would overwrite {path}.", "Name a new or empty folder.")

    @contextlib.contextmanager
    def claimed(self, host: str) -> Iterator[None]:
        """Hold this host's part of the history, so that two of its nights never overlap."""
        self.check()
        try:
            lock = self._open_lock(host)
        except OSError as error:
            raise UserError(f"Cannot write in {self.folder}: {error.strerror}.", "Name another --out.") from None
        with lock:
            if not try_lock(lock.fileno()):
                raise UserError(f"A nightly run of {host} is still going in {self.folder}.", "Let it finish.")
            yield

    def _open_lock(self, host: str) -> TextIO:
        self.folder.mkdir(parents=True, exist_ok=True)
        # An existing mark is left alone, since it may be another user's.
        with contextlib.suppress(FileExistsError):
            (self.folder / MARK).touch(exist_ok=False)
        self.nights_of(host).mkdir(parents=True, exist_ok=True)
        return (self.nights_of(host) / ".lock").open("a")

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
        """One host's nights, or all hosts', oldest first. A file that cannot be read costs that night and no more."""
        nights = []
        for path in self._paths(host):
            try:
                nights.append(formats.NIGHT.read(path))
            except UserError as error:
                warn(f"{error.problem} That night is left out.")
        return sorted(nights, key=lambda night: night.created)

    def _paths(self, host: str | None) -> Iterator[Path]:
        if host:
            return self.nights_of(host).glob("*.json")
        return self.folder.glob("nights/*/*.json")

    def _path(self, night: Night) -> Path:
        return self.nights_of(night.host) / f"{safe_name(night.run)}.json"

    def save(self, night: Night) -> None:
        document = formats.NIGHT.document(night)
        write_atomic(self._path(night), to_compact_json(document), durable=True)

    def set_aside(self, nights: Sequence[Night]) -> Path:
        """Move these nights of one host, and their runs, into a new folder that retention leaves alone."""
        folder = new_folder("future", self.folder / "set-aside" / safe_name(nights[0].host))
        for night in nights:
            # The run goes first, since retention would remove a run that had lost its night.
            for path in (self.run_of(night).folder, self._path(night)):
                try:
                    if path.exists():
                        path.rename(folder / path.name)
                except OSError as error:
                    raise UserError(f"Cannot move {path}: {error.strerror}.", f"Move it to {folder}.") from None
        return folder

    @contextlib.contextmanager
    def publishing(self) -> Iterator[None]:
        """Hosts take turns at the files that they share. Where the disk has no locks, the last one wins."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(filelock.Timeout, OSError, NotImplementedError):
                lock = filelock.FileLock(self.folder / ".pages", timeout=SECONDS_TO_WAIT_FOR_A_TURN, mode=0o666)
                stack.enter_context(lock)
            yield

    def link_latest(self, night: Night) -> None:
        latest = self.folder / "latest"
        new_link = self.folder / f".latest-{secrets.token_hex(4)}"
        new_link.symlink_to(self.run_of(night).folder.relative_to(self.folder))
        # If the history was copied by a tool that follows links, a run's folder stands where the link was.
        if not latest.is_symlink() and (latest / RUN_MARK).exists():
            remove_tree(latest)
        new_link.replace(latest)

    def prune(self, nights: Sequence[Night], retain: int, needed: set[str]) -> None:
        """`nights` are one host's, and `needed` names the runs that stay however old they are."""
        self._prune_runs(nights, retain, needed)
        nights_kept = max(retain, NIGHTS_KEPT)
        for night in nights[:-nights_kept]:
            if night.run not in needed:
                self._path(night).unlink(missing_ok=True)

    def _prune_runs(self, nights: Sequence[Night], retain: int, needed: set[str]) -> None:
        """Only folders that a nightly run made are ever removed."""
        kept = needed | {night.run for night in nights[-retain:]}
        folders = self.runs_of(nights[-1].host).glob("*/")
        # A name that is later than tonight's came from a wrong clock, and must not push a real run out.
        made = sorted(folder for folder in folders if _is_a_nights_run(folder) and folder.name <= nights[-1].run)
        # The newest folders stay whether or not they became nights, so that the latest unfinished runs do too.
        for folder in made[:-retain]:
            if folder.name not in kept:
                remove_tree(folder)


def _is_a_nights_run(folder: Path) -> bool:
    return NAME_OF_A_RUN.fullmatch(folder.name) is not None and not folder.is_symlink()
