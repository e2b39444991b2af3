"""Reading a matrix file. Every mistake is reported with its line."""

import contextlib
import dataclasses
import re
import tomllib
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from tfmatrix.config import axes as syntax
from tfmatrix.config.cluster import slurm_setting
from tfmatrix.config.options import anchored, check_option
from tfmatrix.model.kinds import FAILURE_KINDS
from tfmatrix.model.matrix import Axes, Known, Matrix, Options, Slurm
from tfmatrix.model.selectors import ALIASES, FIXED_AXES, is_package
from tfmatrix.store import formats
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.util.files import read_text, user_path

OPTION_TYPES = typing.get_type_hints(Options, include_extras=True)
SPELLINGS = {"for": "for_seconds"}
SECTIONS = ("format", "name", "scenarios", "axes", "exclude", "include", "known", "slurm")


class Written(str):
    """A TOML float, kept as it was written so that 2.10 stays 2.10."""

    __slots__ = ()


def read_matrix(path: Path) -> Matrix:
    return _Reader(path).read()


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = read_text(path)
        self.folder = path.resolve().parent
        self.places: dict[str, str] = {}
        self.packages: set[str] = set()

    def read(self) -> Matrix:
        document = self._parse()
        with self._at("format"):
            written, current = document.get("format", 1), formats.MATRIX_FILE.current
            if written not in range(1, current + 1):
                raise UserError(f"This is format {written}, not {current}.", "Upgrade tfmatrix.")
        document = formats.MATRIX_FILE.upgraded(document, written)
        with self._at("scenarios"):
            scenarios = tuple(self._scenario(word) for word in _words(document.get("scenarios", [])))
        with self._at("name"):
            name = _word(document.get("name", self.path.stem))
        options = {key: value for key, value in document.items() if key not in SECTIONS}
        return Matrix(
            name=name,
            scenarios=scenarios,
            options=dataclasses.replace(Options(), **dict(self._option(*pair) for pair in options.items())),
            axes=self._axes(document.get("axes", {}), "axes"),
            include=tuple(self._axes(entry, "include") for entry in self._entries(document, "include")),
            exclude=tuple(self._axes(entry, "exclude") for entry in self._entries(document, "exclude")),
            known=tuple(self._known(entry) for entry in self._entries(document, "known")),
            slurm=self._slurm(document.get("slurm", {})),
            places=self.places,
        )

    def _slurm(self, entry: Any) -> Slurm:
        if not isinstance(entry, dict):
            raise UserError(
                f"{self._place('slurm')}: slurm is a table.", "Start it with [slurm], and run with --slurm."
            )
        settings = {}
        for written, value in entry.items():
            with self._at(written, "slurm"):
                settings[written.replace("-", "_")] = slurm_setting(written.replace("-", "_"), value)
        return Slurm(**settings)

    def _parse(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text, parse_float=Written)
        except (ValueError, RecursionError) as error:
            line = re.search(r"at line (\d+)", str(error))
            place = f"{self.path}:{line[1]}" if line else str(self.path)
            fix = 'Put words and full versions in quotes, like "2.15.0". `tfmatrix init` writes an example.'
            raise UserError(f"{place}: This is not valid TOML: {error}.", fix) from None

    def _place(self, key: str, section: str = "") -> str:
        header = re.search(rf"^\s*\[+\s*{section}\b", self.text, re.M) if section else None
        pattern = re.compile(rf"(?:^|[\[{{,.])[ \t\"']*({re.escape(key.rpartition('.')[2])})[\"']?[ \t]*[=\].]", re.M)
        match = pattern.search(self.text, header.start() if header else 0)
        return f"{self.path}:{self.text.count(chr(10), 0, match.start(1)) + 1}" if match else str(self.path)

    @contextlib.contextmanager
    def _at(self, key: str, section: str = "") -> Iterator[None]:
        try:
            yield
        except UserError as error:
            raise error.at(self._place(key, section)) from None

    def _scenario(self, word: str) -> str:
        path = user_path(word, self.folder)
        found = str(path) if path.exists() else word
        self.places[found] = self._place("scenarios")
        return found

    def _option(self, written: str, value: Any) -> tuple[str, Any]:
        with self._at(written):
            return read_option(written, value, self.folder)

    def _entries(self, document: dict[str, Any], section: str) -> list[dict[str, Any]]:
        entries = document.get(section, [])
        with self._at(section):
            if not isinstance(entries, list) or not all(isinstance(entry, dict) and entry for entry in entries):
                raise UserError(
                    f"{section} is a list of tables, none of them empty.", f"Start each with [[{section}]]."
                )
        return entries

    def _axes(self, entry: Any, section: str) -> Axes:
        if not isinstance(entry, dict):
            raise UserError(f"{self._place(section)}: {section} is a table.", f"Start it with [{section}].")
        found: Axes = {}
        for written, value in _flattened(entry):
            with self._at(written, section):
                if written in ("scenario", "scenarios") and section != "axes":
                    words = _words(value)
                    found["scenario"] = tuple(map(self._scenario, words)) if section == "include" else words
                    continue
                if section == "axes" and written in (*OPTION_TYPES, *SECTIONS):
                    raise UserError(f"{written} is not an axis.", "Move it above [axes].")
                key = syntax.axis_key(written, bare_packages=written in self.packages)
                words = _words(value)
                if key in ("tensorflow", "python", "device", "cuda", "cudnn", "as_of") or is_package(key):
                    words = tuple(part for word in words for part in syntax.split(word))
                elif key == "interpreter":
                    words = tuple(str(user_path(w, self.folder)) if "/" in w else w for w in words)
                found[key] = syntax.axis_values(key, words)
                self.places.setdefault(key, self._place(written, section))
                if is_package(key):
                    self.packages.add(key)
        return found

    def _known(self, entry: dict[str, Any]) -> Known:
        where = {key: value for key, value in entry.items() if key not in ("kind", "reason")}
        with self._at("kind", "known"):
            kinds = _words(entry.get("kind", []))
            for kind in kinds:
                if kind not in FAILURE_KINDS:
                    raise UserError(f"{kind} is not a kind of failure.", suggest(kind, FAILURE_KINDS))
        with self._at("reason", "known"):
            reason = _word(entry.get("reason", ""))
        return Known(self._axes(where, "known"), kinds, reason)


def read_option(written: str, value: Any, folder: Path) -> tuple[str, Any]:
    """An option's name and checked value, from a key and value as a matrix file has them."""
    key = SPELLINGS.get(written, written.replace("-", "_"))
    if key not in OPTION_TYPES:
        if ALIASES.get(key, key) in (*FIXED_AXES, "with", "env", "param"):
            raise UserError(f"{written} is an axis.", "Move it under [axes].")
        names = (*SECTIONS, *SPELLINGS, *OPTION_TYPES)
        raise UserError(f"Unknown key {written}.", suggest(key, names, "docs/matrix.md lists the keys."))
    shape = OPTION_TYPES[key]
    if typing.get_origin(shape) is tuple:
        value = _words(value)
        _check_choices(written, value, typing.get_args(shape)[0])
    elif isinstance(value, Written):
        value = float(value)
    try:
        converted = msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{written} = {value!r} is not allowed: {error}.", _allowed(shape)) from None
    return key, check_option(key, anchored(key, converted, folder))


def _check_choices(key: str, words: tuple[str, ...], shape: Any) -> None:
    choices = typing.get_args(shape) if typing.get_origin(shape) is typing.Literal else None
    for word in words:
        if choices and word not in choices:
            raise UserError(f"{word} is not allowed in {key}.", suggest(word, choices))


def _flattened(entry: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in entry.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _word(value: Any) -> str:
    if isinstance(value, list | dict):
        raise UserError(f"Expected a word or a number, not {value!r}.", "Remove the inner brackets.")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _words(value: Any) -> tuple[str, ...]:
    return tuple(map(_word, value)) if isinstance(value, list) else (_word(value),)


def _allowed(shape: Any) -> str:
    inner = typing.get_args(shape)[0] if typing.get_origin(shape) is tuple else shape
    if typing.get_origin(inner) is typing.Literal:
        return f"Choose from: {', '.join(typing.get_args(inner))}."
    return "docs/matrix.md gives each key's type."
