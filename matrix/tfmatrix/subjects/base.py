"""What every kind of target says about itself."""

import os
from pathlib import Path

from tfmatrix.model.matrix import Options
from tfmatrix.model.scenario import Scenario


class TargetKind:
    """A kind sets the attributes that apply to it, and overrides the one `from_` method by which users name it."""

    name: str
    """What `Scenario.kind` holds. Stored plans have it, so it never changes."""
    suffix = ""
    """How the names of its files end, if that tells the kind. Messages offer it to a user who names a wrong file."""
    noun = ""
    """What those messages call such a file, such as "a notebook"."""
    python_words: tuple[str, ...] = ()
    """What stands between `python` and the entry in the command that starts it: nothing, `-m ...` or `-c CODE`."""
    can_start_warm = False
    """It can run in a fork of a process that has already imported TensorFlow."""
    has_tests = False
    """Each of its tests gets a result of its own."""
    entry_is_source = False
    """An entry that is a file holds Python source, which a bug report can quote."""

    def from_path(self, path: Path, folder: Path) -> Scenario | None:
        """The scenario of a file or folder, or None if it is of another kind. `path` exists and lies in `folder`."""
        return None

    def from_word(self, word: str) -> Scenario | None:
        """The scenario that a word names although it is no file's path, or None."""
        return None

    def from_options(self, options: Options) -> dict[str, Scenario]:
        """The scenarios that options name, each under the text that named it."""
        return {}

    def owns(self, scenario: Scenario) -> bool:
        return scenario.kind == self.name

    def target_words(self, scenario: Scenario, options: Options) -> list[str]:
        """The words that name the scenario in a tfmatrix command, typed in the current folder."""
        if options.project:
            return [*project_words(scenario), scenario.entry]
        return [os.path.relpath(Path(scenario.folder, scenario.entry))]


def project_words(scenario: Scenario) -> list[str]:
    return ["--project", os.path.relpath(scenario.folder)]
