"""Laying a command's flags, or a Python caller's axes and options, over a matrix."""

import dataclasses
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfmatrix.backends import table as backends
from tfmatrix.config.axes import axis_key, axis_values, parse_assignment, parse_with, split
from tfmatrix.config.file_options import read_option
from tfmatrix.config.options import anchored, check_option
from tfmatrix.config.overrides import with_axes
from tfmatrix.model.axis_groups import AxisGroup
from tfmatrix.model.flag_names import flag_of
from tfmatrix.model.kinds import NOTE_KINDS, SILENT_KINDS
from tfmatrix.model.matrix import Axes, Matrix, Options
from tfmatrix.model.selectors import is_versioned
from tfmatrix.plan.shards import parse_shard
from tfmatrix.util.errors import UserError, suggest
from tfmatrix.workflows.flags import AxisFlags, OptionFlags, at_flag


@dataclass(frozen=True)
class Overrides:
    """The command line fills in the flags. A Python caller fills in `axes` and `options`, with a matrix file's keys."""

    axis_flags: AxisFlags = field(default_factory=AxisFlags)
    option_flags: OptionFlags = field(default_factory=OptionFlags)
    axes: Mapping[str, object] = field(default_factory=dict)
    options: Mapping[str, object] = field(default_factory=dict)
    shard: str | None = None
    slurm: bool = False

    @property
    def names_a_module(self) -> bool:
        return bool(self.option_flags.module) or "module" in self.options


def overridden(matrix: Matrix, overrides: Overrides) -> Matrix:
    """Each mistake is reported with the flag or the key that holds it."""
    given = _GivenAxes()
    given.read_flags(overrides.axis_flags)
    given.read_python(overrides.axes)

    options = dataclasses.replace(matrix.options, requires=_unique(*matrix.options.requires, *given.requirements))
    options = _with_python_options(options, overrides.options)
    options = _with_option_flags(options, overrides.option_flags)
    shard = _shard(overrides.shard)
    _refuse_contradictory_kinds(options)
    if overrides.slurm:
        _require_a_backend_for_nodes(options.backend)

    matrix = dataclasses.replace(matrix, options=options, submit=overrides.slurm, shard=shard)
    return with_axes(matrix, given.axes, given.places)


class _GivenAxes:
    """Collects the axes. An axis that is given several times has all of its values."""

    def __init__(self) -> None:
        self.axes: Axes = {}
        self.places: dict[str, str] = {}
        """Where each axis was given, for messages."""
        self.requirements: list[str] = []
        """What `--with` named that is not an axis."""

    def read_flags(self, flags: AxisFlags) -> None:
        self._read_lists("tensorflow", flags.tensorflow)
        self._read_lists("python", flags.python)
        self._read_lists("device", flags.device)
        self._read_lists("cuda", flags.cuda)
        self._read_lists("cudnn", flags.cudnn)
        self._read_lists("as_of", flags.as_of)
        self._read_lists("image", flags.image)
        self._read_lists("interpreter", flags.interpreter)
        self._read_assignments(AxisGroup.VARIABLE, flags.env)
        self._read_assignments(AxisGroup.PARAMETER, flags.param)
        self._read_packages(flags.with_)

    def read_python(self, axes: Mapping[str, object]) -> None:
        for key, given in axes.items():
            place = f"axes[{key!r}]"
            with at_flag(place):
                self._add(_axes_from_python(key, given), place)

    def _read_lists(self, key: str, texts: Sequence[str]) -> None:
        flag = flag_of(key)
        with at_flag(flag):
            for text in texts:
                values = axis_values(key, split(text))
                self._add({key: values}, flag)

    def _read_assignments(self, group: AxisGroup, texts: Sequence[str]) -> None:
        flag = flag_of(group)
        with at_flag(flag):
            for text in texts:
                self._add(parse_assignment(group, text), flag)

    def _read_packages(self, texts: Sequence[str]) -> None:
        with at_flag("--with"):
            for text in texts:
                axes, requirements = parse_with(text)
                self._add(axes, "--with")
                self.requirements += requirements

    def _add(self, axes: Axes, place: str) -> None:
        for key, values in axes.items():
            earlier = self.axes.get(key, ())
            self.axes[key] = _unique(*earlier, *values)
            self.places[key] = place


def _unique(*words: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(words))


def _axes_from_python(written: str, given: object) -> Axes:
    """A mapping holds several axes, so that `{"env": {"A": 1}}` means `{"env.A": 1}`."""
    if isinstance(given, Mapping):
        axes: Axes = {}
        for name, inner in given.items():
            axes |= _axes_from_python(f"{written}.{name}", inner)
        return axes
    key = axis_key(written)
    return {key: axis_values(key, _words_from_python(key, given))}


def _words_from_python(key: str, given: object) -> list[str]:
    values = _as_in_a_file(given)
    if not isinstance(values, list):
        values = [values]
    if not is_versioned(key):
        return [str(value) for value in values]
    words: list[str] = []
    for value in values:
        if isinstance(value, float):
            raise UserError("A version is text, since 2.10 as a number is 2.1.", "Put it in quotes.")
        words += split(str(value))
    return words


def _as_in_a_file(value: object) -> object:
    """A matrix file has a list where Python has any collection, and text where Python has a path."""
    if isinstance(value, str | Mapping):
        return value
    if isinstance(value, Collection):
        return [_as_in_a_file(each) for each in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value


def _with_python_options(options: Options, given: Mapping[str, object]) -> Options:
    changes: dict[str, Any] = {}
    for key, value in given.items():
        with at_flag(f"options[{key!r}]"):
            name, checked = read_option(key, _as_in_a_file(value), Path.cwd())
        changes[name] = checked
    return dataclasses.replace(options, **changes)


def _with_option_flags(options: Options, flags: OptionFlags) -> Options:
    changes: dict[str, Any] = {}
    for name, value in dataclasses.asdict(flags).items():
        if value is None or value == ():
            continue
        with at_flag(flag_of(name)):
            changes[name] = _checked_flag(name, value)
    return dataclasses.replace(options, **changes)


def _checked_flag(name: str, value: Any) -> Any:
    if name == "fail_on":
        value = _kinds(value, NOTE_KINDS, "a kind that is a note unless --fail-on names it")
    if name == "allow":
        value = _kinds(value, SILENT_KINDS, "a silent fault, which is all that can be allowed")
    return check_option(name, anchored(name, value, Path.cwd()))


def _kinds(texts: Sequence[str], accepted: Sequence[str], description: str) -> tuple[str, ...]:
    """Flags do not go through `read_option`, which checks the kinds in a matrix file."""
    kinds: list[str] = []
    for text in texts:
        kinds += split(text)
    for kind in kinds:
        if kind not in accepted:
            raise UserError(f"{kind} is not {description}.", suggest(kind, accepted))
    return tuple(kinds)


def _shard(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    with at_flag("--shard"):
        return parse_shard(text)


def _refuse_contradictory_kinds(options: Options) -> None:
    in_both = set(options.allow) & set(options.fail_on)
    if in_both:
        raise UserError(f"{min(in_both)} is named by both --allow and --fail-on.", "Keep it in one of them.")


def _require_a_backend_for_nodes(name: str) -> None:
    entry = backends.BACKENDS.get(name)
    if entry and not entry.reaches_nodes:
        problem = f"--slurm cannot use {entry.title}, whose images a cluster's nodes do not share."
        raise UserError(problem, f"Use --backend {backends.APPTAINER} or --backend {backends.LOCAL}.")
