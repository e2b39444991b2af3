"""A TOML file that a user wrote: its values as words, and the line on which each key stands."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text
from tfmatrix.util.nesting import parse_toml


class WrittenFloat(str):
    """A TOML float, kept as it was written so that 2.10 stays 2.10."""

    __slots__ = ()


class TomlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = read_text(path)

    def parse(self) -> dict[str, Any]:
        try:
            return parse_toml(self.text, parse_float=WrittenFloat)
        except ValueError as error:
            place = str(self.path)
            if line := re.search(r"at line (\d+)", str(error)):
                place += f":{line[1]}"
            fix = 'Put words and full versions in quotes, like "2.15.0". `tfmatrix init` writes an example.'
            raise UserError(f"{place}: This is not valid TOML: {error}.", fix) from None

    def place(self, key: str, section: str = "") -> str:
        """Such as `lab.toml:7`. tomllib keeps no positions, so this searches the text."""
        _, _, last_part = key.rpartition(".")
        as_a_key = re.compile(rf"(?:^|[\[{{,.])[ \t\"']*({re.escape(last_part)})[\"']?[ \t]*[=\].]", re.M)
        found = as_a_key.search(self.text, self._start_of(section))
        if not found:
            return str(self.path)
        line = self.text.count("\n", 0, found.start(1)) + 1
        return f"{self.path}:{line}"

    @contextlib.contextmanager
    def at(self, key: str, section: str = "") -> Iterator[None]:
        """Put the key's place before any mistake that is found in the block."""
        try:
            yield
        except UserError as error:
            raise error.at(self.place(key, section)) from None

    def _start_of(self, section: str) -> int:
        if not section:
            return 0
        header = re.search(rf"^\s*\[+\s*{section}\b", self.text, re.M)
        if not header:
            return 0
        return header.start()


def as_word(value: Any) -> str:
    if isinstance(value, list | dict):
        raise UserError(f"Expected a word or a number, not {value!r}.", "Remove the inner brackets.")
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)


def as_words(value: Any) -> tuple[str, ...]:
    """A single value stands for a list of one."""
    if isinstance(value, list):
        return tuple(map(as_word, value))
    return (as_word(value),)


def with_dotted_keys(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each key and value. TOML reads `env.SEED = 1` as a table in a table, and this gives it as `env.SEED`."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from with_dotted_keys(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
