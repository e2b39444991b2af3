"""Which scenarios take each parameter, and with which of its values."""

import re
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.imports import source_text
from tfmatrix.util.errors import UserError, suggest

ANY_COUNT = "<count>"
"""Among a parameter's choices, this stands for any whole number above 0."""


class Parameters:
    """The parameters among `axes`, shared out between the scenarios that run under those axes."""

    def __init__(self, matrix: Matrix, axes: Axes, running: Sequence[Scenario], everywhere: Sequence[Scenario]) -> None:
        """`everywhere` also holds the scenarios that run only in other entries of the matrix."""
        self.matrix = matrix
        self.running = running
        self.everywhere = everywhere
        self.values = AxisGroup.PARAMETER.by_name(axes)
        self.takers = {name: self._takers(name) for name in self.values}

    def axes_of(self, scenario: Scenario) -> Axes:
        """The scenario's own defaults, and over them the values that the matrix gives it."""
        by_name = {name: values for name, values in _declared(scenario).items() if values}
        for name, takers in self.takers.items():
            if scenario in takers:
                by_name[name] = self._values_for(scenario, name)
        return {AxisGroup.PARAMETER.key(name): values for name, values in by_name.items()}

    def _takers(self, name: str) -> list[Scenario]:
        """A script that declares no parameters takes those that it mentions, and those that nothing else takes."""
        silent = [scenario for scenario in self.running if scenario.params is None]
        declaring = [scenario for scenario in self.running if name in _declared(scenario)]
        mentioning = [scenario for scenario in silent if _mentions(scenario, name)]
        if declaring or mentioning:
            return declaring + mentioning
        is_declared_elsewhere = any(name in _declared(scenario) for scenario in self.everywhere)
        if not silent and not is_declared_elsewhere:
            raise self._unknown_parameter(name)
        return silent

    def _values_for(self, scenario: Scenario, name: str) -> tuple[str, ...]:
        """Two scenarios may share a parameter's name; each gets the values that it knows."""
        sharing = [other for other in self.everywhere if other.params is None or name in other.params]
        for value in self.values[name]:
            if not any(_accepts(other, name, value) for other in sharing):
                problem = f"{scenario.name} has no {name}={value}."
                raise UserError(problem, _suggest_value(sharing, name, value)).at(self._place(name))
        return tuple(value for value in self.values[name] if _accepts(scenario, name, value))

    def _unknown_parameter(self, name: str) -> UserError:
        known: set[str] = set()
        for scenario in self.running:
            known.update(_declared(scenario))
        fix = "Remove it."
        if known:
            fix = suggest(name, sorted(known))
        return UserError(f"No scenario takes the parameter {name}.", fix).at(self._place(name))

    def _place(self, name: str) -> str:
        return self.matrix.place_of(AxisGroup.PARAMETER.key(name))


def _declared(scenario: Scenario) -> Axes:
    return scenario.params or {}


def _mentions(scenario: Scenario, name: str) -> bool:
    as_flag_or_string = re.compile(rf"(--|[\"']){re.escape(name)}\b")
    for source in scenario.sources:
        text = source_text(Path(scenario.folder, source))
        if as_flag_or_string.search(text):
            return True
    return False


def _accepts(scenario: Scenario, name: str, value: str) -> bool:
    choices = scenario.choices.get(name)
    if not choices or value in choices:
        return True
    return ANY_COUNT in choices and value.isdecimal() and int(value) > 0


def _suggest_value(scenarios: Sequence[Scenario], name: str, value: str) -> str:
    choices: list[str] = []
    for scenario in scenarios:
        choices += scenario.choices[name]
    if choices[0] == ANY_COUNT:
        return "Give a whole number above 0."
    return suggest(value, dict.fromkeys(choices))
