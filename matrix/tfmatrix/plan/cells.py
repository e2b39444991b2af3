"""From resolved axes to cells: every scenario, in every environment, with every variable and parameter."""

import itertools
import re
from collections.abc import Hashable, Iterator

from packaging.version import Version

from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.model.plan import BACKEND_AXIS, Cell, EnvironmentSpec, Host
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import READY_MADE_AXES, axis_order, needs_a_build
from tfmatrix.plan.draft import Draft
from tfmatrix.plan.environments import EnvironmentPlanner
from tfmatrix.plan.expressions import ResolvedAxes
from tfmatrix.plan.parameters import Parameters
from tfmatrix.plan.project import ProjectEnvironment
from tfmatrix.plan.releases import Releases
from tfmatrix.util import versions
from tfmatrix.util.files import digest

Combination = dict[str, str]
"""One value for each of some axes."""
AXES_NOT_IN_IDS = ("tensorflow", "python", "gpu", "cudnn", "image", "interpreter")
SHORT_VALUE = re.compile(r"[\w.-]{1,10}")


class CellMaker:
    def __init__(
        self,
        matrix: Matrix,
        scenarios: dict[str, Scenario],
        releases: Releases,
        host: Host,
        environment_planner: EnvironmentPlanner,
        project: ProjectEnvironment,
    ) -> None:
        self.matrix = matrix
        self.scenarios = scenarios
        self.releases = releases
        self.host = host
        self.environment_planner = environment_planner
        self.environments: dict[str, EnvironmentSpec] = {}
        """Those of the cells that have been made, by key."""
        self.pythons: dict[str, tuple[str, ...]] = {}
        """Those that each TensorFlow of these cells has wheels for."""
        self.project = project
        self._drafts: dict[Hashable, Draft] = {}

    def cells(self, resolved: ResolvedAxes) -> Iterator[Cell]:
        axes = resolved.axes
        scenarios = self._scenarios_under(axes)
        variables = AxisGroup.VARIABLE.among(axes)
        parameters = Parameters(self.matrix, axes, scenarios, list(self.scenarios.values()))
        for scenario in scenarios:
            script_axes = variables | parameters.axes_of(scenario)
            for environment in self._environment_combinations(axes):
                words = resolved.words_of(environment)
                environment = self._with_nightly_chosen(environment)
                environment = self._on_an_old_python(scenario, environment, words)
                for settings in _product(script_axes):
                    yield self._cell(scenario, environment, settings, words)

    def _scenarios_under(self, axes: Axes) -> list[Scenario]:
        words = set(axes.get("scenario", ()))
        if not words:
            only_in_includes = set(self.matrix.included_scenarios) - set(self.matrix.scenarios)
            words = set(self.scenarios) - only_in_includes
        # Two words may name one scenario.
        by_name = {scenario.name: scenario for word, scenario in self.scenarios.items() if word in words}
        return list(by_name.values())

    def _environment_combinations(self, axes: Axes) -> Iterator[Combination]:
        models = axes.get("gpu") or self.host.card_models
        for source in _sources(axes):
            for device in axes["device"]:
                yield from _product(_on_device(source, device, models))

    def _with_nightly_chosen(self, environment: Combination) -> Combination:
        word = environment.get("tensorflow", "")
        if not word.startswith("nightly"):
            return environment
        (version,) = self.releases.tensorflow(word, environment["device"])
        return environment | {"tensorflow": str(version)}

    def _on_an_old_python(self, scenario: Scenario, environment: Combination, words: Combination) -> Combination:
        """A script in Python 2's syntax gets 2.7 by default, and a minor gets a patch that has its Python."""
        if "tensorflow" not in environment:
            return environment
        python = environment.get("python", "2.7" if scenario.python_2_at else "")
        device = environment["device"]
        patch = self.releases.patch_for(words["tensorflow"], environment["tensorflow"], device, python)
        environment = environment | {"tensorflow": patch}
        # Without a wheel for 2.7, the SyntaxError is the result. A skip would hide a slip in a modern script.
        if python == "2.7" and self.releases.wheels(Version(patch), device, python):
            return environment | {"python": python}
        return environment

    def _cell(self, scenario: Scenario, environment: Combination, settings: Combination, words: Combination) -> Cell:
        if BACKEND_AXIS in settings:  # This variable also decides what is installed.
            environment = environment | {BACKEND_AXIS: settings[BACKEND_AXIS]}
        draft = self._draft(scenario, environment)
        unordered = draft.axes | settings
        axes = {key: unordered[key] for key in sorted(unordered, key=axis_order)}
        return Cell(
            id=cell_id(scenario.name, axes),
            scenario=scenario.name,
            axes=axes,
            environment=draft.key,
            skip=draft.skip,
            notes=(*draft.notes, *self.project.notes_for(axes), *scenario.notes, *_on_syntax(scenario, axes)),
            asked={key: word for key, word in words.items() if not versions.try_parse(word)},
            compiles_ptx=draft.compiles_ptx,
            follows=_named_or_defaulted(environment, axes) | words,
        )

    def _draft(self, scenario: Scenario, environment: Combination) -> Draft:
        """Many cells share an environment, which is drafted once."""
        question = (scenario.requires, scenario.constraints, *environment.items())
        if question not in self._drafts:
            loose = tuple(dict.fromkeys(self.project.requirements + scenario.requires))
            constraints = tuple(dict.fromkeys(self.project.constraints + scenario.constraints))
            for defaults in self.project.defaults_for(environment):
                draft = self.environment_planner.draft(environment | defaults, loose, constraints)
                if draft.skip is None or draft.skip.kind != Kind.INCOMPATIBLE:
                    break
            self._drafts[question] = draft
            if draft.pythons:
                self.pythons[draft.axes["tensorflow"]] = draft.pythons
            if draft.spec:
                self.environments[draft.key] = draft.spec
        return self._drafts[question]


def cell_id(scenario: str, axes: Combination) -> str:
    """Readable, safe as a folder's name, and unique through its hash. Long values may be paths or secrets."""
    words = [scenario[:40]]
    if "tensorflow" in axes:
        words.append(f"tf{axes['tensorflow']}")
    values = [value for key, value in axes.items() if key not in AXES_NOT_IN_IDS]
    short_values = [value for value in values if SHORT_VALUE.fullmatch(value)]
    words += short_values[:6]
    slug = re.sub(r"[^A-Za-z0-9_.]+", "-", "-".join(words))
    slug = slug.strip("-.")[:90]
    return f"{slug}-{digest(scenario, axes, length=8)}"


def _on_syntax(scenario: Scenario, axes: Combination) -> list[str]:
    if not scenario.python_2_at or "python" not in axes:
        return []
    found = f"{scenario.python_2_at} is in Python 2's syntax"
    if axes["python"] == "2.7":
        return [f"{found}, so it is planned on Python 2.7."]
    return [f"{found}, which Python {axes['python']} cannot read."]


def _sources(axes: Axes) -> list[Axes]:
    """The axes of each way to get TensorFlow. Builds, images and interpreters add up, and do not multiply."""
    sources = []
    if "tensorflow" in axes:
        sources.append({key: values for key, values in axes.items() if needs_a_build(key)})
    for key in READY_MADE_AXES:
        if key in axes:
            sources.append({key: axes[key]})
    return sources


def _on_device(source: Axes, device: str, card_models: tuple[str, ...]) -> Axes:
    axes = source | {"device": (device,)}
    if device == "cpu":
        axes.pop("cuda", None)
        axes.pop("cudnn", None)
    elif device == "gpu" and card_models:
        axes["gpu"] = card_models
    return axes


def _product(axes: Axes) -> Iterator[Combination]:
    for values in itertools.product(*axes.values()):
        yield dict(zip(axes, values, strict=True))


def _named_or_defaulted(named: Combination, axes: Combination) -> Combination:
    """For each axis that a cell has even when nobody names it, the value that was named, or nothing."""
    keys = ["tensorflow", "python"]
    keys += [key for key in ("cuda", "cudnn") if key in axes]
    return {key: named.get(key, "") for key in keys}
