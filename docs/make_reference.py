"""Prints reference.md, from the commands, the types of the matrix file, and the Python API."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence

import click

from tfmatrix import api
from tfmatrix.cli.commands import cli
from tfmatrix.config.file_options import OPTION_TYPES, SPELLINGS
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options, Slurm
from tfmatrix.nox import matrix_sessions

PUBLIC_FUNCTIONS = (api.plan, api.run, api.bisect, api.load, matrix_sessions)
TYPE_NAMES: dict[object, str] = {str: "text", int: "whole number", float: "number", bool: "true or false"}
MODULE_PREFIX = re.compile(r"\b(collections\.abc|tfmatrix(\.[a-z]+)+|os)\.")
BETWEEN_PARAMETERS = re.compile(r", (?=\*|\w+:)")
FLAGS_BY_ANOTHER_NAME = {"args": ("-- ARGS",), "requires": ("--with",)}
"""For the keys that no parameter of `run` is named after."""
MOST_REPEATED_FLAGS = 3
"""A command that shares more flags than this with `run` refers to that command's table."""


class Flag(typing.NamedTuple):
    usage: str
    meaning: str

    @property
    def long_name(self) -> str:
        names: list[str] = re.findall(r"--[\w-]+", self.usage)
        return names[0]


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---"] * len(head)
    lines = []
    for row in (head, rule, *rows):
        cells = [cell.replace("|", "\\|") for cell in row]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def as_code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def flags_of(command: click.Command) -> list[Flag]:
    context = click.Context(command)
    flags = []
    for parameter in command.params:
        if not isinstance(parameter, click.Option):
            continue
        record = parameter.get_help_record(context)
        if record:
            usage, meaning = record
            flags.append(Flag(f"`{usage}`", " ".join(meaning.split())))
    return flags


def describe_command(name: str, command: click.Command) -> Iterator[str]:
    arguments = command.collect_usage_pieces(click.Context(command))
    usage = " ".join([name, *arguments])
    yield f"### `tfmatrix {usage}`"
    yield inspect.cleandoc(command.help or "")

    flags = flags_of(command)
    flags_of_run = flags_of(cli.commands["run"])
    shared = [flag for flag in flags if flag in flags_of_run]
    if name != "run" and len(shared) > MOST_REPEATED_FLAGS:
        lacking = [flag.long_name for flag in flags_of_run if flag not in shared]
        yield f"It takes the flags of `run`, except {as_code(lacking)}."
        flags = [flag for flag in flags if flag not in shared]
    if flags:
        yield table(("Flag", "Meaning"), flags)


def describe_type(shape: object) -> str:
    origin = typing.get_origin(shape)
    arguments = typing.get_args(shape)
    if origin is typing.Literal:
        return " or ".join(f'`"{word}"`' for word in arguments)
    if origin is tuple:
        return f"list of {describe_type(arguments[0])}"
    if origin is dict:
        return f"list or table of {describe_type(arguments[0])}"
    if arguments:  # It is optional or has bounds, and the type itself comes first.
        return describe_type(arguments[0])
    return TYPE_NAMES[shape]


def describe_default(value: object) -> str:
    if value in (None, (), {}):
        return ""
    return f"`{str(value).lower()}`"


def describe_key(name: str) -> str:
    for spelling, meant in SPELLINGS.items():
        if meant == name:
            return f"`{spelling}`, or `{name}`"
    return f"`{name}`"


def flags_of_key(name: str) -> Sequence[str]:
    if name in FLAGS_BY_ANOTHER_NAME:
        return FLAGS_BY_ANOTHER_NAME[name]
    parameters = {parameter.name: parameter for parameter in cli.commands["run"].params}
    parameter = parameters[name]
    return [*parameter.opts, *parameter.secondary_opts]


def table_of_options() -> str:
    defaults = dataclasses.asdict(Options())
    rows = []
    for name, hint in OPTION_TYPES.items():
        flags = as_code(flags_of_key(name))
        rows.append((describe_key(name), flags, describe_type(hint), describe_default(defaults[name])))
    return table(("Key", "Flag", "Type", "Default"), rows)


def table_of_slurm_keys() -> str:
    defaults = dataclasses.asdict(Slurm())
    rows = []
    for name, hint in typing.get_type_hints(Slurm).items():
        rows.append((describe_key(name), describe_type(hint), describe_default(defaults[name])))
    return table(("Key", "Type", "Default"), rows)


def table_of_kinds() -> str:
    rows = []
    for status in ("fail", "error", "skip"):
        kinds = [kind for kind in Kind if kind.traits.status == status]
        rows.append((f"`{status}`", as_code(kinds)))
    return table(("Status", "Kinds"), rows)


def signature_of(function: Callable[..., object]) -> str:
    """It has one parameter a line, and its types are named without their modules."""
    signature = str(inspect.signature(function))
    signature = MODULE_PREFIX.sub("", signature)
    signature = BETWEEN_PARAMETERS.sub(",\n    ", signature)
    signature = signature.replace("(", "(\n    ", 1)
    return signature.replace(") ->", ",\n) ->")


def describe_function(function: Callable[..., object]) -> Iterator[str]:
    yield f"### `{function.__module__}.{function.__name__}`"
    yield f"```python\n{function.__name__}{signature_of(function)}\n```"
    yield inspect.cleandoc(function.__doc__ or "")


def paragraphs() -> Iterator[str]:
    yield "# Reference"
    yield "`./dev nox -s reference` generates this page from the code."

    yield "## Commands"
    for name, command in cli.commands.items():
        yield from describe_command(name, command)

    yield "## Options in a matrix file"
    yield "Each key sets the same option as its flag of `run`. [Matrices](matrix.md#options) has an example."
    yield table_of_options()

    yield "## Keys under `[slurm]`"
    yield "[Clusters](clusters.md#slurm) says what each means."
    yield table_of_slurm_keys()

    yield "## Kinds of verdict"
    yield table_of_kinds()

    yield "## Python"
    for function in PUBLIC_FUNCTIONS:
        yield from describe_function(function)


if __name__ == "__main__":
    print("\n\n".join(paragraphs()))
