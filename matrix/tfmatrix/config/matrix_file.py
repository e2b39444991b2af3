"""Reading a matrix file. Every mistake is reported with its line."""

from pathlib import Path
from typing import Any

from tfmatrix.config.axes import axis_key, axis_values, split_each
from tfmatrix.config.cluster import slurm_setting
from tfmatrix.config.file_options import OPTION_TYPES, SECTIONS, read_option
from tfmatrix.config.toml_file import TomlFile, as_word, as_words, with_dotted_keys
from tfmatrix.model.kinds import FAILURE_KINDS
from tfmatrix.model.matrix import Axes, Known, Matrix, Options, Slurm
from tfmatrix.model.selectors import is_package, is_versioned
from tfmatrix.store import formats
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.util.files import user_path

Table = dict[str, Any]


def read_matrix(path: Path) -> Matrix:
    return _Reader(path).read()


class _Reader:
    def __init__(self, path: Path) -> None:
        self.file = TomlFile(path)
        self.folder = path.resolve().parent
        self.document = self._upgraded(self.file.parse())
        self.places: dict[str, str] = {}
        self.packages: set[str] = set()
        """The packages that have been named as `with.NAME`. Later entries may give the name alone."""

    def read(self) -> Matrix:
        with self.file.at("scenarios"):
            scenarios = self._scenarios(self.document.get("scenarios", []))
        with self.file.at("name"):
            name = as_word(self.document.get("name", self.file.path.stem))
        return Matrix(
            name=name,
            scenarios=scenarios,
            options=self._options(),
            axes=self._axes(self._table("axes", "Start it with [axes]."), "axes"),
            include=self._axes_of_each("include"),
            exclude=self._axes_of_each("exclude"),
            known=tuple(map(self._known, self._entries("known"))),
            slurm=self._slurm(),
            places=self.places,
        )

    def _upgraded(self, document: Table) -> Table:
        written = document.get("format", 1)
        current = formats.MATRIX_FILE.current
        with self.file.at("format"):
            if written not in range(1, current + 1):
                raise UserError(f"This is format {written}, not {current}.", "Upgrade tfmatrix.")
        return formats.MATRIX_FILE.upgraded(document, written)

    def _table(self, section: str, fix: str) -> Table:
        table = self.document.get(section, {})
        with self.file.at(section):
            if not isinstance(table, dict):
                raise UserError(f"{section} is a table.", fix)
        return table

    def _entries(self, section: str) -> list[Table]:
        entries: list[Table] = self.document.get(section, [])
        with self.file.at(section):
            if not _is_list_of_filled_tables(entries):
                problem = f"{section} is a list of tables, none of them empty."
                raise UserError(problem, f"Start each with [[{section}]].")
        return entries

    def _scenarios(self, value: Any) -> tuple[str, ...]:
        """A word that is a path, as seen from the file's folder, becomes an absolute one."""
        scenarios = []
        for word in as_words(value):
            path = user_path(word, self.folder)
            if path.exists():
                word = str(path)
            self.places[word] = self.file.place("scenarios")
            scenarios.append(word)
        return tuple(scenarios)

    def _options(self) -> Options:
        options = {}
        for written, value in self.document.items():
            if written in SECTIONS:
                continue
            with self.file.at(written):
                key, checked = read_option(written, value, self.folder)
            options[key] = checked
        return Options(**options)

    def _axes_of_each(self, section: str) -> tuple[Axes, ...]:
        return tuple(self._axes(entry, section) for entry in self._entries(section))

    def _axes(self, table: Table, section: str) -> Axes:
        axes: Axes = {}
        for written, value in with_dotted_keys(table):
            with self.file.at(written, section):
                axes |= self._axis(written, value, section)
        return axes

    def _axis(self, written: str, value: Any, section: str) -> Axes:
        names_scenarios = written in ("scenario", "scenarios")
        if section == "axes":
            if written in OPTION_TYPES or written in SECTIONS:
                raise UserError(f"{written} is not an axis.", "Move it above [axes].")
        elif names_scenarios and section == "include":
            return {"scenario": self._scenarios(value)}
        elif names_scenarios:
            return {"scenario": as_words(value)}  # These only select among scenarios, so they are no paths.

        key = axis_key(written, bare_packages=written in self.packages)
        values = axis_values(key, self._axis_words(key, value))
        self.places.setdefault(key, self.file.place(written, section))
        if is_package(key):
            self.packages.add(key)
        return {key: values}

    def _axis_words(self, key: str, value: Any) -> tuple[str, ...]:
        words = as_words(value)
        if is_versioned(key) or key in ("device", "as_of"):
            return split_each(words)
        if key == "interpreter":
            return tuple(map(self._interpreter, words))
        return words

    def _interpreter(self, word: str) -> str:
        if "/" not in word:
            return word  # It is a command, to be looked for on PATH.
        return str(user_path(word, self.folder))

    def _known(self, entry: Table) -> Known:
        with self.file.at("kind", "known"):
            kinds = as_words(entry.get("kind", []))
            for kind in kinds:
                if kind not in FAILURE_KINDS:
                    raise UserError(f"{kind} is not a kind of failure.", suggest(kind, FAILURE_KINDS))
        with self.file.at("reason", "known"):
            reason = as_word(entry.get("reason", ""))
        where = {key: value for key, value in entry.items() if key not in ("kind", "reason")}
        return Known(self._axes(where, "known"), kinds, reason)

    def _slurm(self) -> Slurm:
        table = self._table("slurm", "Start it with [slurm], and run with --slurm.")
        settings = {}
        for written, value in table.items():
            key = written.replace("-", "_")
            with self.file.at(written, "slurm"):
                settings[key] = slurm_setting(key, value)
        return Slurm(**settings)


def _is_list_of_filled_tables(value: object) -> bool:
    if not isinstance(value, list):
        return False
    return all(isinstance(entry, dict) and entry for entry in value)
