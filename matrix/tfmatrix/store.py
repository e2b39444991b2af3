"""A run's folder. There is no database, so a run can be copied, merged and kept on a shared disk."""

import datetime
import json
import shutil
from pathlib import Path
from typing import TypeVar

import msgspec

from tfmatrix.errors import UserError
from tfmatrix.files import digest, read_bytes, read_text, remove_tree, write_atomic, write_json
from tfmatrix.model import FORMAT
from tfmatrix.model.attempt import Attempt, Comparison
from tfmatrix.model.bisection import Bisection
from tfmatrix.model.grid import Grid
from tfmatrix.model.lock import Lock
from tfmatrix.model.news import News, StoredNews
from tfmatrix.model.plan import Plan, Scenario
from tfmatrix.model.timeline import Timeline

T = TypeVar("T")
MARK = ".tfmatrix-run"
"""Marks a folder as a run's, so that a project's copy leaves it out. A running run also holds a lock on it."""


def read_stored(path: Path, shape: type[T]) -> T:
    data = read_bytes(path)
    try:
        written = msgspec.json.decode(data, type=_Versioned).format
        if written > FORMAT:
            raise UserError(
                f"{path} has format {written}, and this tfmatrix reads up to {FORMAT}.", "Upgrade tfmatrix."
            )
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise UserError(f"{path} is damaged: {error}.", "Restore it, or run again into a new folder.") from None


class _Versioned(msgspec.Struct):
    format: int


def new_folder(name: str, parent: Path = Path("results")) -> Path:
    stem = f"{datetime.datetime.now():%Y%m%d-%H%M%S}-{safe_name(name)[:40]}"
    for number in range(1, 10_000):
        folder = parent / (stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError:
            continue
        except OSError as error:
            raise UserError(f"Cannot make {folder}: {error.strerror}.", "Name another folder with --out.") from None
    raise UserError(f"Cannot make a new folder in {parent}.", "Name another folder with --out.")


def safe_name(text: str) -> str:
    plain = "".join(letter if letter.isascii() and (letter.isalnum() or letter in "_-") else "-" for letter in text)
    return plain if plain == text and 0 < len(text) <= 80 else f"{plain[:70]}-{digest(ascii(text), length=6)}"


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    def existing(cls, folder: Path) -> "Run":
        folder = folder.parent if folder.name in ("grid.json", "run.json") else folder
        if not ((folder / "run.json").is_file() or (folder / "grid.json").is_file()):
            inside = sorted(path.parent for path in folder.glob("*/run.json"))
            fix = f"Did you mean {inside[-1]}?" if inside else "Name a folder that `tfmatrix run` wrote."
            raise UserError(f"{folder} is not a run's folder.", fix)
        return cls(folder)

    @property
    def has_plan(self) -> bool:
        return (self.folder / "run.json").is_file()

    def plan(self) -> Plan:
        plan = read_stored(self.folder / "run.json", Plan)
        for name in (*(cell.id for cell in plan.cells), *plan.environments):
            if Path(name).name != name or name in ("", ".."):
                raise UserError(f"{self.folder / 'run.json'} is damaged: {name!r} is not a folder's name.")
        return plan

    def save_plan(self, plan: Plan) -> None:
        write_json(self.folder / "run.json", plan)

    def grid(self) -> Grid | None:
        return read_stored(self.folder / "grid.json", Grid) if (self.folder / "grid.json").is_file() else None

    def script_folder(self, scenario: Scenario) -> Path:
        return self.folder / "scripts" / safe_name(scenario.name)

    def save_scripts(self, scenario: Scenario, origin: Path) -> None:
        """Attempts run these copies, so that editing a script meanwhile cannot change half a grid."""
        for name in scenario.sources:
            source, target = origin / name, self.script_folder(scenario) / name
            data = read_bytes(source)
            # Python cannot read UTF-16, in which some Windows editors save.
            write_atomic(target, data if json.detect_encoding(data).startswith("utf-8") else read_text(source))
            shutil.copymode(source, target)
        self.script_folder(scenario).mkdir(parents=True, exist_ok=True)

    def environment_folder(self, key: str) -> Path:
        return self.folder / "environments" / key

    def lock(self, key: str) -> Lock | None:
        path = self.environment_folder(key) / "lock.json"
        return read_stored(path, Lock) if key and path.is_file() else None

    def save_lock(self, key: str, lock: Lock) -> None:
        write_json(self.environment_folder(key) / "lock.json", lock)

    def bisection(self) -> Bisection | None:
        path = self.folder / "bisect.json"
        return read_stored(path, Bisection) if path.is_file() else None

    def news(self) -> dict[str, News]:
        path = self.folder / "news.json"
        return read_stored(path, StoredNews).cells if path.is_file() else {}

    def save_news(self, news: dict[str, News]) -> None:
        write_json(self.folder / "news.json", StoredNews(news))

    def attempt_folder(self, cell: str, number: int) -> Path:
        return self.folder / "cells" / cell / str(number)

    def begin_attempt(self, cell: str, number: int) -> Path:
        folder = self.attempt_folder(cell, number)
        remove_tree(folder)
        folder.mkdir(parents=True)
        return folder

    def save_attempt(self, attempt: Attempt) -> None:
        """Written last: an attempt without its record did not finish."""
        write_json(self.attempt_folder(attempt.cell, attempt.number) / "record.json", attempt)

    def attempts(self, cell: str) -> list[Attempt]:
        records = (read_stored(path, Attempt) for path in (self.folder / "cells" / cell).glob("*/record.json"))
        return sorted(records, key=lambda attempt: attempt.number)

    def timeline(self, attempt: Attempt) -> Timeline:
        timeline, path = Timeline(), self.attempt_folder(attempt.cell, attempt.number) / "events.jsonl"
        for line in path.read_bytes().splitlines() if path.is_file() else ():
            timeline.read(line)
        return timeline

    def comparison(self, cell: str) -> Comparison | None:
        path = self.folder / "cells" / cell / "comparison.json"
        return read_stored(path, Comparison) if path.is_file() else None

    def save_comparison(self, cell: str, comparison: Comparison) -> None:
        write_json(self.folder / "cells" / cell / "comparison.json", comparison)

    def text(self, folder: str, name: str, limit: int, from_end: bool = True) -> str:
        """Up to `limit` bytes of one of an attempt's files, or nothing if it has none."""
        path = self.folder / folder / name
        if not folder or not path.is_file() or not path.resolve().is_relative_to(self.folder.resolve()):
            return ""
        with path.open("rb") as stream:
            cut = path.stat().st_size > limit
            stream.seek(-limit if cut and from_end else 0, 2 if cut and from_end else 0)
            text = stream.read(limit).decode(errors="replace")
        return text if not cut else f"[...]\n{text}" if from_end else f"{text}\n[...]"
