"""From the words that name a matrix's targets to its scenarios."""

import dataclasses
from collections.abc import Collection
from pathlib import Path

from tfmatrix.model.matrix import Matrix
from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.shipped import shipped_matrices, shipped_scripts
from tfmatrix.subjects.table import KINDS, by_precedence
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError, suggest


def load_scenarios(matrix: Matrix) -> dict[str, Scenario]:
    """Each scenario, by the word that named it."""
    scenarios: dict[str, Scenario] = {}
    for kind in KINDS:
        scenarios |= kind.from_options(matrix.options)

    project = None
    if matrix.options.project:
        project = Path(matrix.options.project)
    for word in dict.fromkeys([*matrix.scenarios, *matrix.included_scenarios]):
        try:
            scenario = _load(word, project)
        except UserError as error:
            if word in matrix.places:
                raise error.at(matrix.places[word]) from None
            raise
        scenarios[word] = _beside_the_others(scenario, word, scenarios.values())

    if not scenarios:
        raise UserError("There is nothing to run.", 'Add scenarios = ["./script.py"], or name a script.')
    return scenarios


def _load(word: str, project: Path | None) -> Scenario:
    path = _existing_path(word, project)
    if path is None or not path.is_file():
        for kind in by_precedence():
            if scenario := kind.from_word(word):
                return scenario
    if path is None:
        raise _not_found(word, project)

    path = _absolute(path)
    if project and not path.is_relative_to(project):
        raise UserError(f"{word} is outside the project {project}.", "Name a script inside it.")
    folder = project or path.parent
    for kind in by_precedence():
        if scenario := kind.from_path(path, folder):
            return dataclasses.replace(scenario, in_project=project is not None)
    raise _of_no_kind(word)


def _existing_path(word: str, project: Path | None) -> Path | None:
    """A path is read from inside the project first, and then from the current folder."""
    if not word:
        return None
    if project and _exists(project / word):
        return project / word
    if _exists(Path(word)):
        return Path(word)
    return None


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):
        return False


def _absolute(path: Path) -> Path:
    """A file that is a link keeps its own name and folder."""
    if path.is_file():
        return path.parent.resolve() / path.name
    return path.resolve()


def _beside_the_others(scenario: Scenario, word: str, others: Collection[Scenario]) -> Scenario:
    """The same target under another word is the same scenario. Another target gets a name that no other has."""
    for other in others:
        if other.folder == scenario.folder and other.entry == scenario.entry:
            return other
    taken = {other.name for other in others}
    free_names = [name for name in _possible_names(scenario, word) if name not in taken]
    return dataclasses.replace(scenario, name=free_names[0])


def _possible_names(scenario: Scenario, word: str) -> list[str]:
    """Its own name, then ever more of its path, and at last the word that named it."""
    parts = Path(scenario.folder, scenario.entry).with_suffix("").parts
    ends_of_the_path = ["/".join(parts[-count:]) for count in range(2, len(parts))]
    return [scenario.name, *ends_of_the_path, word]


def _not_found(word: str, project: Path | None) -> UserError:
    if "::" in word:
        _, _, test = word.rpartition("::")
        return UserError(f"{word} is one test.", f"Name its file, and add: -- -k {test}")
    if "." in word and versions.try_parse(word):
        return UserError(f"{word} is not a script.", "Put commas between an axis's values, as in --tf 2.14,2.15.")
    shipped = [*shipped_scripts(), *shipped_matrices()]
    otherwise = f"Give a script's path, or one of: {', '.join(shipped)}."
    fix = suggest(word, _targets_beside(word, project) + shipped, otherwise)
    return UserError(f"There is no script or bundled scenario {word}.", fix)


def _targets_beside(word: str, project: Path | None) -> list[str]:
    written_folder = Path(word).parent
    folder = (project or Path()) / written_folder
    suffixes = _nouns_by_suffix()
    return [str(written_folder / path.name) for path in folder.glob("*") if path.suffix in suffixes]


def _of_no_kind(word: str) -> UserError:
    nouns = _nouns_by_suffix()
    return UserError(f"{word} is not {_either(nouns.values())}.", f"Name a {_either(nouns.keys())}.")


def _nouns_by_suffix() -> dict[str, str]:
    nouns = {kind.suffix: kind.noun for kind in KINDS if kind.suffix}
    return nouns | {".toml": "a matrix file"}


def _either(words: Collection[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} or {last}"
