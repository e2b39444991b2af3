"""Prints reference.md, from the commands, the types of the matrix file, and the Python API."""

import dataclasses
import inspect
import re
import typing
from collections.abc import Iterable, Iterator

import click

from tfmatrix import api
from tfmatrix.cli.commands import cli
from tfmatrix.config.matrix_file import SPELLINGS
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options, Slurm
from tfmatrix.nox import matrix_sessions


def table(head: tuple[str, ...], rows: Iterable[Iterable[str]]) -> str:
    lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in (head, ["---"] * len(head), *rows))
    return "\n".join(f"| {line} |" for line in lines)


def flags(command: click.Command) -> list[tuple[str, str]]:
    context = click.Context(command)
    records = (each.get_help_record(context) for each in command.params if isinstance(each, click.Option))
    return [(f"`{record[0]}`", " ".join(record[1].split())) for record in records if record]


def commands() -> Iterator[str]:
    of_run = flags(cli.commands["run"])
    for name, command in cli.commands.items():
        own = flags(command)
        yield f"### `tfmatrix {' '.join([name, *command.collect_usage_pieces(click.Context(command))])}`"
        yield inspect.cleandoc(command.help or "")
        if name != "run" and len(shared := [row for row in own if row in of_run]) > 3:
            own = [row for row in own if row not in shared]
            lacking = [re.findall(r"--[\w-]+", row[0])[0] for row in of_run if row not in shared]
            yield f"It takes the flags of `run`, but for {', '.join(f'`{flag}`' for flag in lacking)}."
        if own:
            yield table(("Flag", "Meaning"), own)


def plain(shape: object) -> str:
    origin, inner = typing.get_origin(shape), typing.get_args(shape)
    if origin is typing.Literal:
        return " or ".join(f'`"{word}"`' for word in inner)
    if origin in (tuple, dict):
        return f"{'list' if origin is tuple else 'list or table'} of {plain(inner[0])}"
    names: dict[object, str] = {str: "text", int: "whole number", float: "number", bool: "true or false"}
    return plain(inner[0]) if inner else names[shape]


def keys(shape: type) -> str:
    hints, defaults = typing.get_type_hints(shape), dataclasses.asdict(shape())
    shown = {name: "" if value in (None, (), {}) else f"`{str(value).lower()}`" for name, value in defaults.items()}
    written = {name: f"`{word}`, or `{name}`" for word, name in SPELLINGS.items()}
    return table(
        ("Key", "Type", "Default"),
        ((written.get(name, f"`{name}`"), plain(hints[name]), shown[name]) for name in hints),
    )


def functions() -> Iterator[str]:
    for function in (api.plan, api.run, api.bisect, api.load, matrix_sessions):
        signature = inspect.signature(function)
        short = re.sub(r"\b(collections\.abc|tfmatrix(\.[a-z]+)+|os)\.", "", str(signature))
        body = re.sub(r", (?=\*|\w+:)", ",\n    ", short).replace("(", "(\n    ", 1).replace(") ->", ",\n) ->")
        yield f"### `{function.__module__}.{function.__name__}`"
        yield f"```python\n{function.__name__}{body}\n```"
        yield inspect.cleandoc(function.__doc__ or "")


if __name__ == "__main__":
    kinds = [
        (f"`{status}`", ", ".join(f"`{kind}`" for kind in Kind if kind.traits.status == status))
        for status in ("fail", "error", "skip")
    ]
    parts = [
        "# Reference",
        "`./dev nox -s reference` generates this page from the code.",
        *("## Commands", *commands()),
        *("## Options in a matrix file", "[Matrices](matrix.md#options) gives each one's flag.", keys(Options)),
        *("## Keys under `[slurm]`", "[Clusters](clusters.md#slurm) says what each means.", keys(Slurm)),
        *("## Kinds of verdict", table(("Status", "Kinds"), kinds)),
        *("## Python", *functions()),
    ]
    print("\n\n".join(parts))
