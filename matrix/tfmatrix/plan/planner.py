"""Expanding a matrix into cells."""

import dataclasses
import datetime
import fnmatch
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from tfmatrix.config.axes import parse_settings
from tfmatrix.model.matrix import Axes, Matrix
from tfmatrix.model.plan import BACKEND_AXIS, Cell, EnvironmentSpec, Host, Plan
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import ALIASES, FIXED_AXES, axis_order, is_package, selects
from tfmatrix.plan.environments import Draft, EnvironmentPlanner
from tfmatrix.plan.releases import Releases
from tfmatrix.plan.shards import shard_of
from tfmatrix.sources.http import Unreachable
from tfmatrix.sources.index import Index
from tfmatrix.store.cache_keys import cache_key
from tfmatrix.subjects import imports
from tfmatrix.subjects.requirements import Requirements
from tfmatrix.subjects.targets import load_scenarios
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.util.files import digest

MOST_CELLS = 100_000
READY_MADE = ("image", "interpreter")
BUILT_ONLY = ("tensorflow", "python", "cuda", "cudnn", "as_of")
DEFAULTED = ("tensorflow", "python", "cuda", "cudnn")
"""Axes that a cell has even when nobody names them."""
Combination = dict[str, str]


def make_plan(
    matrix: Matrix, index: Index, host: Host, *, any_host: bool = False, scenarios: dict[str, Scenario] | None = None
) -> Plan:
    """With `any_host`, GPU cells are planned whatever cards this host has. `scenarios` stands in for the matrix's."""
    try:
        plan = _Planner(matrix, index, host, any_host, scenarios or load_scenarios(matrix)).plan()
    except Unreachable as error:
        raise UserError(str(error), "Check the network, and the index and proxy settings.") from None
    return shard_of(plan, *matrix.shard) if matrix.shard else plan


class _Planner:
    def __init__(self, matrix: Matrix, index: Index, host: Host, any_host: bool, scenarios: dict[str, Scenario]):
        self.matrix = matrix
        self.host = host
        self.scenarios = scenarios
        self.releases = Releases(index)
        wheels_only = matrix.untrusted and matrix.options.backend != "local"
        self.environments = EnvironmentPlanner(self.releases, matrix.options, None if any_host else host, wheels_only)
        self.project_needs = Requirements()
        for written in matrix.options.requirements:
            inside = Path(matrix.options.project or ".", written)
            self.project_needs.add_file(inside if inside.exists() else Path(written))
        self.loose = self.project_needs.result()
        self.drafts: dict[object, tuple[Draft, str]] = {}
        self.wanted: dict[str, EnvironmentSpec] = {}

    def plan(self) -> Plan:
        matrix, cells = self.matrix, dict[str, Cell]()
        blocks = [(matrix.axes, matrix.exclude)] if matrix.axes or not matrix.include else []
        blocks += [({**matrix.axes, **entry}, ()) for entry in matrix.include]
        _refuse_if_huge(sum(self._count(axes) for axes, _ in blocks))
        for line in matrix.options.requires:
            self._check_requirement(Requirement(line))
        expanded = [(self._resolved(axes), exclude) for axes, exclude in blocks]
        _refuse_if_huge(sum(self._count(axes) for (axes, _), _ in expanded))
        for (axes, asked), exclude in expanded:
            for cell in self._cells(axes, asked):
                if not any(selects(where, cell.scenario, cell.axes, cell.asked) for where in exclude):
                    cells.setdefault(cell.id, cell)
        chosen = choose(list(cells.values()), matrix.options.only)
        if not chosen:
            raise UserError("[[exclude]] leaves no cells.", "Remove one of its entries.")
        self._check_selectors(list(cells.values()), chosen)
        return Plan(
            matrix=matrix,
            scenarios={scenario.name: scenario for scenario in self.scenarios.values()},
            environments={cell.environment: self.wanted[cell.environment] for cell in chosen if cell.environment},
            cells=tuple(chosen),
            host=self.host,
            created=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        )

    def _check_selectors(self, cells: Sequence[Cell], chosen: Sequence[Cell]) -> None:
        matrix = self.matrix
        named: Axes = {key: (value,) for key, value in parse_settings(matrix.options.reference).items()}
        if named and not any(selects(named, cell.scenario, cell.axes, cell.asked) for cell in chosen):
            problem = f"--reference {' '.join(matrix.options.reference)} is none of this run's cells."
            raise UserError(problem, "Add it to the axes, or name a value that they have.")
        present = {"scenario", *FIXED_AXES, *matrix.axes, *(key for cell in cells for key in cell.axes)}
        for where in (*matrix.exclude, *(known.where for known in matrix.known)):
            for key in where.keys() - present:
                place = matrix.places.get(key, matrix.name)
                self.releases.index.context.events.notice(
                    f"{place}: No cell has the axis {key}, so this entry does nothing."
                )

    def _count(self, axes: Axes) -> int:
        return math.prod(map(len, axes.values())) * (1 if "scenario" in axes else len(self.scenarios))

    def _check_requirement(self, wanted: Requirement) -> None:
        if not wanted.url:
            releases = self.releases.known(wanted.name).releases
            if not any(wanted.specifier.filter(releases, prereleases=True)):
                releases = self.releases.index.project(wanted.name, refresh=True).releases
            if not any(wanted.specifier.filter(releases, prereleases=True)):
                raise UserError(f"No release satisfies {wanted}.", f"The newest is {max(releases)}.")

    def _resolved(self, written: Axes) -> tuple[Axes, dict[tuple[str, str], str]]:
        """Replace expressions by the releases that they name. Nightlies wait until the device is known.

        Also returns the word that each release follows.
        """
        axes, asked = dict(written), dict[tuple[str, str], str]()
        ready_made = any(key in axes for key in READY_MADE)
        if "tensorflow" not in axes:
            if not ready_made:
                axes["tensorflow"] = ("latest",)
            elif stray := next((key for key in axes if key in BUILT_ONLY or is_package(key)), None):
                raise UserError(f"An image or interpreter is used as it is, so {stray} cannot apply.", "Remove it.")
        names_cuda = any(key in axes for key in ("cuda", "cudnn", "gpu"))
        axes.setdefault("device", ("cpu", "gpu") if self.host.cards else ("gpu",) if names_cuda else ("cpu",))
        if names_cuda and "gpu" not in axes["device"]:
            self.releases.index.context.events.notice(
                "CUDA, cuDNN and cards apply only to GPU cells, and there are none here."
            )
        for key, words in axes.items():
            try:
                found = [(value, word) for word in words for value in self._values(key, word)]
            except UserError as error:
                raise error.at(self.matrix.places.get(key, key)) from None
            axes[key] = tuple(dict(found))
            if key == "tensorflow" or is_package(key):
                asked |= {(key, value): versions.followed(word, value) for value, word in found}
                asked |= {(key, value): word for value, word in found if word == "latest"}
        return axes, asked

    def _values(self, key: str, word: str) -> Sequence[str]:
        releases = self.releases
        if key == "tensorflow":
            found = releases.tensorflow(word, "cpu")
            return [word] if word.startswith("nightly") else list(map(str, found))
        if key == "gpu" and self.host.cards:
            models = [card.model for card in self.host.cards]
            if not (fitting := [model for model in models if word.lower() in model.lower()]):
                raise UserError(f"This host has no card called {word}.", suggest(word, dict.fromkeys(models)))
            return fitting
        if is_package(key):
            return list(map(str, releases.package(key, word)))
        readers = {"python": releases.pythons, "cuda": releases.cuda, "cudnn": releases.cudnn}
        return readers[key](word) if key in readers else [word]

    def _cells(self, axes: Axes, asked: dict[tuple[str, str], str]) -> Iterator[Cell]:
        named = axes.get("scenario")
        scenarios = list({s.name: s for w, s in self.scenarios.items() if w in (named or self._listed())}.values())
        params = {key: values for key, values in axes.items() if key.startswith("param.")}
        variables = {key: values for key, values in axes.items() if key.startswith("env.")}
        takers = {key: self._takers(key, scenarios) for key in params}
        for scenario in scenarios:
            own = {f"param.{name}": values for name, values in (scenario.params or {}).items() if values}
            own |= {key: self._allowed(scenario, key, v) for key, v in params.items() if scenario in takers[key]}
            for combination in self._environments(axes):
                words = {k: asked[k, v] for k, v in combination.items() if (k, v) in asked}
                if combination.get("tensorflow", "").startswith("nightly"):
                    word = combination["tensorflow"]
                    combination["tensorflow"] = str(self.releases.tensorflow(word, combination["device"])[0])
                for rest in _product(variables | own):
                    yield self._cell(scenario, combination, rest, words)

    def _listed(self) -> set[str]:
        only_included = {word for entry in self.matrix.include for word in entry.get("scenario", ())}
        return set(self.scenarios) - (only_included - set(self.matrix.scenarios))

    def _takers(self, key: str, scenarios: Sequence[Scenario]) -> list[Scenario]:
        """A script that declares no parameters takes those that it mentions, and those that nothing else takes."""
        name = key.removeprefix("param.")
        undeclared = [scenario for scenario in scenarios if scenario.params is None]
        takers = [s for s in scenarios if name in (s.params or ())] + [s for s in undeclared if _mentions(s, name)]
        if not (takers or undeclared or any(name in (s.params or ()) for s in self.scenarios.values())):
            known = sorted({each for scenario in scenarios for each in scenario.params or ()})
            error = UserError(
                f"No scenario takes the parameter {name}.", suggest(name, known) if known else "Remove it."
            )
            raise error.at(self.matrix.places.get(key, key))
        return takers or undeclared

    def _allowed(self, scenario: Scenario, key: str, values: tuple[str, ...]) -> tuple[str, ...]:
        """Two scenarios may share a parameter's name; each gets the values that it knows."""
        name = key.removeprefix("param.")
        takers = [s for s in self.scenarios.values() if s.params is None or name in s.params]
        for value in values:
            if not any(_accepts(each, name, value) for each in takers):
                known = [choice for each in takers for choice in each.choices[name]]
                fix = "Give a whole number above 0." if known[0] == "<count>" else suggest(value, dict.fromkeys(known))
                raise UserError(f"{scenario.name} has no {name}={value}.", fix).at(self.matrix.places.get(key, key))
        return tuple(value for value in values if _accepts(scenario, name, value))

    def _environments(self, axes: Axes) -> Iterator[Combination]:
        built = {key: values for key, values in axes.items() if key in BUILT_ONLY or is_package(key)}
        sources = [built] if "tensorflow" in axes else []
        sources += [{key: axes[key]} for key in READY_MADE if key in axes]
        models = axes.get("gpu") or tuple(dict.fromkeys(card.model for card in self.host.cards))
        for source, device in itertools.product(sources, axes["device"]):
            if device == "cpu":
                source = {key: values for key, values in source.items() if key not in ("cuda", "cudnn")}
            yield from _product(
                source | {"device": (device,)} | ({"gpu": models} if device == "gpu" and models else {})
            )

    def _cell(self, scenario: Scenario, combination: Combination, rest: Combination, words: Combination) -> Cell:
        if BACKEND_AXIS in rest:
            combination = combination | {BACKEND_AXIS: rest[BACKEND_AXIS]}
        key = (scenario.requires, *combination.items())
        if key not in self.drafts:
            made = self.environments.draft(combination, tuple(dict.fromkeys((*self.loose, *scenario.requires))))
            self.drafts[key] = made, "" if made.skip else cache_key(made.wanted, length=12)
            if made.wanted:
                self.wanted[self.drafts[key][1]] = made.wanted
        draft, environment = self.drafts[key]
        axes = dict(sorted((draft.axes | rest).items(), key=lambda pair: axis_order(pair[0])))
        return Cell(
            id=cell_id(scenario.name, axes),
            scenario=scenario.name,
            axes=axes,
            environment=environment,
            skip=draft.skip,
            notes=(*draft.notes, *self.project_needs.notes, *scenario.notes),
            asked={key: word for key, word in words.items() if not versions.try_parse(word)},
            compiles_ptx=draft.compiles_ptx,
            follows={
                key: combination.get(key, "") for key in DEFAULTED if key in axes or key in ("tensorflow", "python")
            }
            | words,
        )


def cell_id(scenario: str, axes: Combination) -> str:
    """Readable, safe as a folder's name, and unique through its hash. Long values may be paths or secrets."""
    plain = (v for k, v in axes.items() if k not in ("tensorflow", "python", "gpu", "cudnn", "image", "interpreter"))
    short = [value for value in plain if re.fullmatch(r"[\w.-]{1,10}", value)]
    words = [scenario[:40], *([f"tf{axes['tensorflow']}"] if "tensorflow" in axes else []), *short[:6]]
    slug = re.sub(r"[^A-Za-z0-9_.]+", "-", "-".join(words)).strip("-.")[:90]
    return f"{slug}-{digest(scenario, axes, length=8)}"


def choose(cells: list[Cell], patterns: Sequence[str]) -> list[Cell]:
    """The cells whose id, scenario or `key=value` holds one of the patterns."""

    def fits(cell: Cell, pattern: str) -> bool:
        key, equals, value = pattern.partition("=")
        key = ALIASES.get(key, key.removeprefix("with."))
        key = next((k for k in (key, f"param.{key}", f"env.{key}") if k in cell.axes), key)
        if equals and (key in cell.axes or key == "scenario"):
            return fnmatch.fnmatchcase(cell.axes.get(key, cell.scenario), value) or (
                "*" not in value
                and ".." not in value
                and selects({key: (value,)}, cell.scenario, cell.axes, cell.asked)
            )
        return any(fnmatch.fnmatchcase(text, f"*{pattern}*") for text in (cell.id, cell.scenario))

    chosen = [cell for cell in cells if not patterns or any(fits(cell, pattern) for pattern in patterns)]
    if cells and not chosen:
        problem = f"--only {' '.join(patterns)} matches none of the {len(cells)} cells."
        raise UserError(problem, "List them with `tfmatrix plan`.")
    return chosen


def with_axes(matrix: Matrix, flags: Axes, places: dict[str, str]) -> Matrix:
    """Flags replace the file's axes, in its includes too. An include of another TensorFlow goes with `--tf`."""
    axes = dict(matrix.axes)
    sources = ("tensorflow", *READY_MADE)
    replaces_source = any(key in flags for key in sources)
    if replaces_source:
        dropped = sources if "tensorflow" in flags else (*sources, *BUILT_ONLY, *filter(is_package, axes))
        axes = {key: values for key, values in axes.items() if key not in dropped}
    kept = [entry for entry in matrix.include if not (replaces_source and any(key in entry for key in sources))]
    if kept and not matrix.axes and len(kept) == len(matrix.include):  # a matrix of includes alone stays one
        return dataclasses.replace(matrix, include=tuple(e | flags for e in kept), places=matrix.places | places)
    include = tuple(entry | flags for entry in kept)
    return dataclasses.replace(matrix, axes=axes | flags, include=include, places=matrix.places | places)


def _product(axes: Axes) -> Iterator[Combination]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _accepts(scenario: Scenario, name: str, value: str) -> bool:
    choices = scenario.choices.get(name)
    return not choices or value in choices or ("<count>" in choices and value.isdecimal() and int(value) > 0)


def _mentions(scenario: Scenario, name: str) -> bool:
    texts = (imports.source_text(Path(scenario.folder, source)) for source in scenario.sources)
    return any(re.search(rf"(--|[\"']){re.escape(name)}\b", text) for text in texts)


def _refuse_if_huge(count: int) -> None:
    if count > MOST_CELLS:
        raise UserError(f"This matrix has {count:,} cells, and the limit is {MOST_CELLS:,}.", "Give fewer values.")
