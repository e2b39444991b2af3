"""From the TARGET words of a command to a matrix and its scenarios."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tfmatrix.model.matrix import Matrix, NoteKind, Options
from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects import imports, notebooks
from tfmatrix.subjects.requirements import Requirements, inline_metadata
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.util.files import sha256_of
from tfmatrix.util.resources import shipped


class _Declared(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The `[tool.tfmatrix]` table of a script's inline metadata."""

    params: dict[str, list[str | int | float]] | None = None
    choices: dict[str, list[str | int | float]] = {}
    fail_on: tuple[NoteKind, ...] = ()
    ignore: tuple[NoteKind, ...] = ()
    track_cpu: float | None = None


@dataclass(frozen=True)
class _Inline:
    dependencies: tuple[str, ...] = ()
    tool: dict[str, object] = field(default_factory=dict)


def bundled(suffix: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped("scenarios").glob(f"*{suffix}"))}


def load_scenarios(matrix: Matrix) -> dict[str, Scenario]:
    """Each scenario, by the word that named it."""
    options = matrix.options
    found = {f"-m {options.module}": _module(options.module, options)} if options.module else {}
    words = (*matrix.scenarios, *(word for entry in matrix.include for word in entry.get("scenario", ())))
    for word in dict.fromkeys(words):
        try:
            scenario = _scenario(word, options)
            scenario = dataclasses.replace(scenario, in_project=bool(options.project) and not scenario.bundled)
        except UserError as error:
            raise error.at(matrix.places[word]) if word in matrix.places else error from None
        same = next((s for s in found.values() if (s.folder, s.entry) == (scenario.folder, scenario.entry)), None)
        taken = {other.name for other in found.values()}
        parts = Path(scenario.folder, scenario.entry).with_suffix("").parts
        names = (scenario.name, *("/".join(parts[-count:]) for count in range(2, len(parts))), word)
        found[word] = same or dataclasses.replace(scenario, name=next(name for name in names if name not in taken))
    if not found:
        raise UserError("There is nothing to run.", 'Add scenarios = ["./script.py"], or name a script.')
    return found


def _scenario(word: str, options: Options) -> Scenario:
    project = Path(options.project) if options.project else None
    known = bundled(".py")
    path = next((p for p in ([project / word] if project else []) + [Path(word)] if word and _exists(p)), None)
    if word in known and not (path and path.is_file()):
        return _script(known[word], known[word].parent, is_bundled=True)
    if path is None:
        raise _not_found(word, project)
    path = path.parent.resolve() / path.name if path.is_file() else path.resolve()
    if project and not path.is_relative_to(project):
        raise UserError(f"{word} is outside the project {project}.", "Name a script inside it.")
    folder = project or path.parent
    if path.is_dir() or imports.is_test_file(path):
        return _suite(path, folder)
    if path.suffix.lower() == ".ipynb":
        return _notebook(path, folder)
    if path.suffix.lower() != ".py" and "python" not in imports.source_text(path).partition("\n")[0]:
        raise UserError(f"{word} is not a Python script, a notebook or a matrix file.", "Name a .py, .ipynb or .toml.")
    return _script(path, folder)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):
        return False


def _not_found(word: str, project: Path | None) -> UserError:
    if "::" in word:
        return UserError(f"{word} is one test.", f"Name its file, and add: -- -k {word.rpartition('::')[2]}")
    if versions.try_parse(word) and "." in word:
        return UserError(f"{word} is not a script.", "Put commas between an axis's values, as in --tf 2.14,2.15.")
    names = [*bundled(".py"), *bundled(".toml")]
    parent = (project or Path()) / Path(word).parent
    beside = [str(Path(word).parent / p.name) for p in parent.glob("*") if p.suffix in (".py", ".ipynb", ".toml")]
    fix = suggest(word, [*beside, *names], f"Give a script's path, or one of: {', '.join(names)}.")
    return UserError(f"There is no script or bundled scenario {word}.", fix)


def _sources(files: Sequence[Path], text: str, folder: Path) -> dict[str, str]:
    modules = imports.local_modules(text, files[0].parent, folder)
    return {str(path.relative_to(folder)): sha256_of(path) for path in sorted({*files, *modules})}


def _script(path: Path, folder: Path, is_bundled: bool = False) -> Scenario:
    text = imports.source_text(path)
    needs = Requirements()
    try:
        inline = msgspec.convert(inline_metadata(text, str(path)), _Inline)
        declared = msgspec.convert(inline.tool.get("tfmatrix", {}), _Declared)
    except msgspec.ValidationError as error:
        problem = f"{path}: The `# /// script` block is not valid: {error}."
        raise UserError(problem, "docs/scenarios.md lists its keys.") from None
    for line in inline.dependencies:
        try:
            needs.add(line)
        except UserError as error:
            raise error.at(str(path)) from None
    return Scenario(
        name=path.stem,
        kind="script",
        entry=str(path.relative_to(folder)),
        folder=str(folder),
        sources=_sources([path], text, folder),
        bundled=is_bundled,
        params=None if declared.params is None else {k: tuple(map(str, v)) for k, v in declared.params.items()},
        choices={name: tuple(map(str, values)) for name, values in declared.choices.items()},
        requires=needs.result(),
        fail_on=declared.fail_on,
        ignore=declared.ignore,
        track_cpu=declared.track_cpu,
        notes=tuple(needs.notes),
    )


def _module(name: str, options: Options) -> Scenario:
    folder = Path(options.project or ".").resolve()
    files = [path for root in (folder, folder / "src") for path in imports.module_files(root, f"{name}.__main__")]
    if not files and not (options.requires or options.requirements):
        problem = f"There is no module {name} in {folder}."
        raise UserError(problem, "Name its folder with --project, or install it with --with.")
    sources = _sources(files[::-1], "\n".join(map(imports.source_text, files)), folder) if files else {}
    return Scenario(name=name, kind="module", entry=name, folder=str(folder), sources=sources, in_project=True)


def _notebook(path: Path, folder: Path) -> Scenario:
    needs = Requirements()
    notebooks.add_notebook(needs, path)
    return Scenario(
        name=path.stem,
        kind="notebook",
        entry=str(path.relative_to(folder)),
        folder=str(folder),
        sources=_sources([path], "\n".join(notebooks.code_cells(path)), folder),
        params={},
        requires=needs.result(),
        notes=tuple(needs.notes),
    )


def _suite(path: Path, folder: Path) -> Scenario:
    files = [path] if path.is_file() else sorted(filter(imports.has_test_name, path.rglob("*.py")))
    files = [file for file in files if not {"site-packages", "results"} & set(file.relative_to(path).parts)]
    if not files:
        raise UserError(
            f"{path} is a folder without test files.", f"To run a script in it, use --project {path} SCRIPT."
        )
    parents = {parent for file in files for parent in file.parents if parent.is_relative_to(folder)}
    files += [parent / "conftest.py" for parent in sorted(parents) if (parent / "conftest.py").is_file()]
    sources: dict[str, str] = {}
    for file in files:
        sources |= _sources([file], imports.source_text(file), folder)
    entry = str(path.relative_to(folder))
    return Scenario(path.stem, "pytest", entry, str(folder), sources, requires=("pytest",))
