"""A Python script, which may declare its needs and parameters in a `# /// script` block."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tfmatrix.model.matrix import Axes, NoteKind
from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.base import TargetKind
from tfmatrix.subjects.imports import python_2_at, source_text, sources_of
from tfmatrix.subjects.requirements import Requirements, inline_metadata
from tfmatrix.util.errors import UserError

_Values = dict[str, list[str | int | float]]


class Script(TargetKind):
    name = "script"
    suffix = ".py"
    noun = "a Python script"
    can_start_warm = True
    entry_is_source = True

    def from_path(self, path: Path, folder: Path) -> Scenario | None:
        if path.suffix.lower() == self.suffix or _first_line_names_python(path):
            return read_script(path, folder)
        return None


@dataclass(frozen=True)
class _InlineMetadata:
    dependencies: tuple[str, ...] = ()
    tool: dict[str, object] = field(default_factory=dict)


class _Declared(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[tool.tfmatrix]` table of a script's inline metadata."""

    params: _Values | None = None
    choices: _Values = {}
    fail_on: tuple[NoteKind, ...] = ()
    ignore: tuple[NoteKind, ...] = ()
    track_cpu: float | None = None


def read_script(path: Path, folder: Path) -> Scenario:
    text = source_text(path)
    try:
        inline = msgspec.convert(inline_metadata(text, str(path)), _InlineMetadata)
        declared = msgspec.convert(inline.tool.get("tfmatrix", {}), _Declared)
    except msgspec.ValidationError as error:
        problem = f"{path}: The `# /// script` block is not valid: {error}."
        raise UserError(problem, "docs/scenarios.md lists its keys.") from None

    needs = _requirements(inline.dependencies, path)
    params = None
    if declared.params is not None:
        params = _as_text(declared.params)
    return Scenario(
        name=path.stem,
        kind=Script.name,
        entry=str(path.relative_to(folder)),
        folder=str(folder),
        sources=sources_of([path], text, folder),
        params=params,
        choices=_as_text(declared.choices),
        requires=needs.result(),
        fail_on=declared.fail_on,
        ignore=declared.ignore,
        track_cpu=declared.track_cpu,
        notes=tuple(needs.notes),
        python_2_at=python_2_at(path, folder),
    )


def _first_line_names_python(path: Path) -> bool:
    first_line, _, _ = source_text(path).partition("\n")
    return "python" in first_line


def _requirements(dependencies: tuple[str, ...], script: Path) -> Requirements:
    needs = Requirements()
    try:
        for line in dependencies:
            needs.add(line)
    except UserError as error:
        raise error.at(str(script)) from None
    return needs


def _as_text(parameters: _Values) -> Axes:
    return {name: tuple(map(str, values)) for name, values in parameters.items()}
