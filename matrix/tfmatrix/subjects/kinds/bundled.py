"""A script that comes with tfmatrix, named by a bare word such as `fit_hang`."""

import dataclasses

from tfmatrix.model.matrix import Options
from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.base import TargetKind
from tfmatrix.subjects.kinds.script import Script, read_script
from tfmatrix.subjects.shipped import shipped_scripts


class Bundled(TargetKind):
    name = Script.name  # Stored plans tell it from the user's own scripts by `Scenario.bundled`.
    can_start_warm = True
    entry_is_source = True

    def from_word(self, word: str) -> Scenario | None:
        path = shipped_scripts().get(word)
        if path is None:
            return None
        return dataclasses.replace(read_script(path, path.parent), bundled=True)

    def owns(self, scenario: Scenario) -> bool:
        return scenario.kind == self.name and scenario.bundled

    def target_words(self, scenario: Scenario, options: Options) -> list[str]:
        return [scenario.name]
