"""What the judge needs to know besides the observation."""

from dataclasses import dataclass

from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Cell
from tfmatrix.model.scenario import Scenario


@dataclass(frozen=True)
class Setting:
    cell: Cell
    scenario: Scenario
    options: Options
    tensorflow: str = ""
    """The version that imported when the environment was checked."""
    import_error: str = ""
    """What that check printed, if TensorFlow did not import."""

    def fails_on(self, kind: Kind) -> bool:
        return kind in self.options.fail_on or kind in self.scenario.fail_on

    def looks_for(self, kind: Kind) -> bool:
        return self.fails_on(kind) or kind not in self.scenario.ignore
