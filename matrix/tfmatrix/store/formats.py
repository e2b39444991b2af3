"""Each kind of stored file, with its own version and the migrations that bring older files up to it.

A new field with a default needs nothing here. To rename, remove or reinterpret a field, append a function to that
kind's migrations. That raises its version, and no other kind's.
"""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from tfmatrix.model.attempt import Attempt, Comparison
from tfmatrix.model.baseline import Baseline
from tfmatrix.model.bisection import Bisection
from tfmatrix.model.grid import Grid
from tfmatrix.model.lock import Lock
from tfmatrix.model.news import Night, StoredNews
from tfmatrix.model.plan import Plan
from tfmatrix.model.reduction import Reduction
from tfmatrix.model.shipment import Shipment
from tfmatrix.model.stored_observation import StoredObservation
from tfmatrix.model.triage import Findings, Triage
from tfmatrix.model.why import Why
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_bytes, to_json, write_atomic
from tfmatrix.util.nesting import TOO_DEEP

T = TypeVar("T")
Document = dict[str, Any]
Migration = Callable[[Document], Document]
"""Turns a document of one version into one of the next."""


def damaged(path: Path, reason: str) -> UserError:
    return UserError(f"{path} is damaged: {reason}.", "Restore it, or run again into a new folder.")


class _Header(msgspec.Struct):
    format: int


@dataclass(frozen=True)
class Versions:
    migrations: tuple[Migration, ...] = ()
    """Each takes one version to the next."""
    first: int = 1

    @property
    def current(self) -> int:
        return self.first + len(self.migrations)

    def upgraded(self, document: Document, written: int) -> Document:
        """`written` is the version that the document has."""
        for migrate in self.migrations[written - self.first :]:
            document = migrate(document)
        return document | {"format": self.current}


@dataclass(frozen=True)
class JsonFormat(Generic[T]):
    shape: type[T]
    versions: Versions = Versions()

    def document(self, value: T) -> Document:
        """The value as a file, or `--json`, holds it."""
        assert dataclasses.is_dataclass(value)
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"format": self.versions.current} | fields

    def write(self, path: Path, value: T, durable: bool = False) -> None:
        write_atomic(path, to_json(self.document(value)), durable)

    def read(self, path: Path) -> T:
        data = read_bytes(path)
        try:
            return self._decode(data, path)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise damaged(path, str(error)) from None
        except RecursionError:
            raise damaged(path, TOO_DEEP) from None

    def read_if_present(self, path: Path) -> T | None:
        if not os.path.isfile(path):
            return None
        return self.read(path)

    def _decode(self, data: bytes, path: Path) -> T:
        written = msgspec.json.decode(data, type=_Header).format
        current = self.versions.current
        if written > current:
            problem = f"{path} has format {written}, and this tfmatrix reads up to {current}."
            raise UserError(problem, "Upgrade tfmatrix.")
        if written < self.versions.first:
            raise msgspec.DecodeError(f"there is no format {written}")
        if written == current:
            return msgspec.json.decode(data, type=self.shape)
        try:
            document = self.versions.upgraded(msgspec.json.decode(data), written)
        except (KeyError, TypeError, AttributeError) as error:
            raise msgspec.DecodeError(f"it does not have the keys of format {written} ({error!r})") from None
        return msgspec.convert(document, self.shape, str_keys=True)


MATRIX_FILE = Versions()
PLAN = JsonFormat(Plan)
LOCK = JsonFormat(Lock)
ATTEMPT = JsonFormat(Attempt)
OBSERVATION = JsonFormat(StoredObservation)
COMPARISON = JsonFormat(Comparison)
GRID = JsonFormat(Grid)
BISECTION = JsonFormat(Bisection)
WHY = JsonFormat(Why, Versions(first=2))
REDUCTION = JsonFormat(Reduction)
TRIAGE = JsonFormat(Triage)
FINDINGS = JsonFormat(Findings)
BASELINE = JsonFormat(Baseline)
NEWS = JsonFormat(StoredNews)
NIGHT = JsonFormat(Night)
SHIPMENT = JsonFormat(Shipment)
