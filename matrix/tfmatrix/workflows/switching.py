"""Which switches apply to a cell, and the settings and the line to paste that stand for some of them."""

import re
import shlex
from dataclasses import dataclass

from packaging.version import Version

from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.plan import Cell
from tfmatrix.model.selectors import READY_MADE_AXES
from tfmatrix.model.switches import SEPARATOR, SWITCH_AXIS, Switch, all_switches, switches_of
from tfmatrix.report.phrases import listed
from tfmatrix.subjects.imports import source_text
from tfmatrix.util import versions

Settings = dict[str, str]


@dataclass(frozen=True)
class Subject:
    """The failing cell, as far as the choice of switches goes."""

    axes: Settings
    source: str
    """The text of the script and its local modules."""

    @property
    def tensorflow(self) -> Version | None:
        return versions.try_parse(self.axes.get("tensorflow", ""))

    def mentions(self, pattern: str) -> bool:
        return bool(pattern) and re.search(pattern, self.source, re.MULTILINE) is not None

    def switches(self, part_of: str = "") -> list[Switch]:
        return [switch for switch in all_switches() if switch.part_of == part_of and self._can_take(switch)]

    def _can_take(self, switch: Switch) -> bool:
        if switch.device and switch.device != self.axes["device"]:
            return False
        if switch.since and (self.tensorflow is None or self.tensorflow.release < Version(switch.since).release):
            return False
        if switch.package and any(key in self.axes for key in READY_MADE_AXES):
            return False
        if (switch.mentions and not self.mentions(switch.mentions)) or self.mentions(switch.unless):
            return False
        is_on_already = Change((switch,)).settings(self).items() <= self.axes.items()
        return not is_on_already


@dataclass(frozen=True)
class Change:
    """One or more switches that are tried together."""

    switches: tuple[Switch, ...]
    python: str = ""

    @property
    def title(self) -> str:
        title = listed([switch.title for switch in self.switches], "and")
        if self.python:
            return f"{title}, on Python {self.python}"
        return title

    def settings(self, subject: Subject) -> Settings:
        """What to add to the failing cell's."""
        added: Settings = {}
        for switch in self.switches:
            added |= {AxisGroup.VARIABLE.key(name): value for name, value in switch.variables.items()}
            if switch.package:
                added[switch.package] = _minor(subject)
        if any(switch.needs_the_probe for switch in self.switches):
            every = [*switches_of(subject.axes), *self.switches]
            names = dict.fromkeys(switch.name for switch in every if switch.needs_the_probe)
            added[SWITCH_AXIS] = SEPARATOR.join(names)
        if self.python:
            added["python"] = self.python
        return added

    def to_paste(self, subject: Subject) -> str:
        lines = []
        for switch in self.switches:
            if switch.package:
                lines.append(shlex.join(["pip", "install", f"{switch.package}=={_minor(subject)}.*"]))
            lines += [f"export {name}={value}" for name, value in switch.variables.items()]
            lines.append(switch.edit or switch.code)
        return "\n".join(filter(None, lines))


def source_of(evaluator: Evaluator, cell: Cell) -> str:
    scenario = evaluator.plan.scenarios[cell.scenario]
    folder = evaluator.run.script_folder(scenario)
    return "\n".join(source_text(folder / name) for name in scenario.sources)


def _minor(subject: Subject) -> str:
    version = subject.tensorflow
    assert version
    return f"{version.major}.{version.minor}"
