"""From a command's targets and flags, or a Python caller's axes and options, to a matrix."""

import contextlib
import dataclasses
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from tfmatrix.bundle.again import sandboxed, under_new_axes
from tfmatrix.bundle.unpacking import is_bundle, open_run
from tfmatrix.config import axes as syntax
from tfmatrix.config.matrix_file import read_option
from tfmatrix.config.options import anchored, check_option
from tfmatrix.config.targets import matrix_for
from tfmatrix.model.matrix import Axes, Matrix, NoteKind, Options, SilentKind
from tfmatrix.model.scenario import Scenario
from tfmatrix.model.selectors import is_versioned
from tfmatrix.plan.planner import with_axes
from tfmatrix.plan.shards import parse_shard
from tfmatrix.subjects.targets import load_scenarios
from tfmatrix.util.errors import UserError, suggest

PLAIN_AXES = ("tensorflow", "python", "device", "cuda", "cudnn", "as_of", "image", "interpreter")
KIND_OPTIONS = {
    "fail_on": (get_args(NoteKind), "a kind that is a note unless --fail-on names it"),
    "allow": (get_args(SilentKind), "a silent fault, which is all that can be allowed"),
}


def flag_of(key: str) -> str:
    irregular = {"tensorflow": "--tf", "for_seconds": "--for", "system_packages": "--system-package"}
    return irregular.get(key, f"--{key.replace('_', '-')}")


@contextlib.contextmanager
def at_flag(flag: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise error.at(flag) from None


def requested(
    targets: Sequence[str], values: dict[str, Any], stack: contextlib.ExitStack
) -> tuple[Matrix, dict[str, Scenario]]:
    """A bundle among the targets stays unpacked for as long as `stack` is open."""
    has_module = bool(values.get("module") or "module" in (values.get("options") or ()))
    if not any(map(is_bundle, targets)):
        matrix = with_flags(matrix_for(targets, has_module), values)
        return matrix, load_scenarios(matrix)
    if len(targets) > 1 or has_module:
        raise UserError("A bundle cannot be combined with other targets.", "Run it by itself.")
    matrix, scenarios = under_new_axes(open_run(targets[0], stack))
    return sandboxed(with_flags(matrix, values)), scenarios


def with_flags(matrix: Matrix, values: dict[str, Any]) -> Matrix:
    axes: Axes = {}
    places: dict[str, str] = {}
    requires = list(matrix.options.requires)

    def add(found: Axes, flag: str) -> None:
        for key, words in found.items():
            axes[key], places[key] = tuple(dict.fromkeys((*axes.get(key, ()), *words))), flag

    for key in PLAIN_AXES:
        with at_flag(flag_of(key)):
            for text in values.get(key, ()):
                add({key: syntax.axis_values(key, syntax.split(text))}, flag_of(key))
    for group in ("env", "param"):
        with at_flag(f"--{group}"):
            for text in values.get(group, ()):
                add(syntax.parse_assignment(group, text), f"--{group}")
    with at_flag("--with"):
        for text in values.get("with_", ()):
            found, plain = syntax.parse_with(text)
            add(found, "--with")
            requires += plain
    for key, given in (values.get("axes") or {}).items():
        with at_flag(f"axes[{key!r}]"):
            add(_axis_from_python(key, given), f"axes[{key!r}]")
    changes: dict[str, Any] = {"requires": tuple(dict.fromkeys(requires))}
    for key, given in (values.get("options") or {}).items():
        with at_flag(f"options[{key!r}]"):
            changes.update([read_option(key, _plain(given), Path.cwd())])
    for field in dataclasses.fields(Options):
        value = values.get("rest" if field.name == "args" else field.name)
        if value is not None and value != ():
            with at_flag(flag_of(field.name)):
                value = _kinds(field.name, value) if field.name in KIND_OPTIONS else value
                changes[field.name] = check_option(field.name, anchored(field.name, value, Path.cwd()))
    with at_flag("--shard"):
        shard = parse_shard(values["shard"]) if values.get("shard") is not None else None
    options = dataclasses.replace(matrix.options, **changes)
    if both := sorted(set(options.allow) & set(options.fail_on)):
        raise UserError(f"{both[0]} is named by both --allow and --fail-on.", "Keep it in one of them.")
    if submit := bool(values.get("slurm")):
        if options.backend == "docker" or (matrix.untrusted and options.backend != "local"):
            raise UserError("--slurm runs cells on the local backend, which is no sandbox.", "Add --backend local.")
        options = dataclasses.replace(options, backend="local")
    return with_axes(dataclasses.replace(matrix, options=options, submit=submit, shard=shard), axes, places)


def _plain(value: Any) -> Any:
    if isinstance(value, Collection) and not isinstance(value, str | Mapping):
        return [_plain(each) for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _axis_from_python(written: str, given: Any) -> Axes:
    if isinstance(given, Mapping):
        return {k: v for name, each in given.items() for k, v in _axis_from_python(f"{written}.{name}", each).items()}
    key, plain = syntax.axis_key(written), _plain(given)
    listed = plain if isinstance(plain, list) else [plain]
    if is_versioned(key) and any(isinstance(value, float) for value in listed):
        raise UserError("A version is text, since 2.10 as a number is 2.1.", "Put it in quotes.")
    words = [part for value in listed for part in (syntax.split(str(value)) if is_versioned(key) else [str(value)])]
    return {key: syntax.axis_values(key, words)}


def _kinds(option: str, texts: Sequence[str]) -> tuple[str, ...]:
    accepted, description = KIND_OPTIONS[option]
    kinds = tuple(kind for text in texts for kind in syntax.split(text))
    for kind in kinds:
        if kind not in accepted:
            raise UserError(f"{kind} is not {description}.", suggest(kind, accepted))
    return kinds
