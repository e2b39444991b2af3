"""The public surface of whichever tfmatrix is installed, one fact a line.

Run with a release's own Python, this prints that release's snapshot. So it knows where each release keeps things.
"""

import dataclasses
import importlib
import inspect
import sys
from pathlib import Path

import click

import tfmatrix
import tfmatrix.api
import tfmatrix.cli
import tfmatrix.nox
from tfmatrix.model.matrix import Options, Slurm

PACKAGE = Path(tfmatrix.__file__).parent
IS_FIRST_RELEASE = (PACKAGE / "errors.py").exists()


def commands():
    group = tfmatrix.cli.cli
    yield from flags("tfmatrix", group)
    context = click.Context(group)
    for name in group.list_commands(context):
        yield f"command {name}"
        yield from flags(name, group.get_command(context, name))


def flags(name, command):
    for parameter in command.params:
        if not isinstance(parameter, click.Option):
            continue
        for spelling in parameter.opts + parameter.secondary_opts:
            if parameter.is_flag:
                yield f"flag {name} {spelling}"
            else:
                yield f"flag {name} {spelling} VALUE"
            if parameter.multiple:
                yield f"flag {name} {spelling} may be repeated"


def matrix_keys():
    for field in dataclasses.fields(Options):
        yield f"matrix key {field.name}"
    for field in dataclasses.fields(Slurm):
        yield f"matrix key slurm.{field.name}"


def exit_statuses():
    module = "tfmatrix.errors" if IS_FIRST_RELEASE else "tfmatrix.util.errors"
    for status in importlib.import_module(module).Exit:
        yield f"exit status {status.value} {status.name}"


def kinds():
    if IS_FIRST_RELEASE:
        for status, words in importlib.import_module("tfmatrix.model.attempt").KINDS.items():
            for word in words:
                yield f"kind {status} {word}"
    else:
        for kind in importlib.import_module("tfmatrix.model.kinds").Kind:
            yield f"kind {kind.traits.status} {kind}"


def python_names():
    sys.path.append(str(PACKAGE / "probe"))
    probe = importlib.import_module("tfmatrix_probe")
    for module in (tfmatrix.api, tfmatrix.nox, probe):
        for name in module.__all__:
            full_name = f"{module.__name__}.{name}"
            yield f"name {full_name}"
            yield from members(full_name, getattr(module, name))


def members(name, value):
    if inspect.isfunction(value):
        yield from parameters(name, value)
    elif dataclasses.is_dataclass(value):
        fields = {field.name for field in dataclasses.fields(value)}
        attributes = {attribute for attribute in vars(value) if not attribute.startswith("_")}
        for attribute in fields | attributes:
            yield f"name {name}.{attribute}"


def parameters(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        fact = f"parameter {name} {parameter.name}"
        if parameter.kind != parameter.KEYWORD_ONLY:
            fact += f" at position {position}"
        if parameter.default is not parameter.empty:
            fact += f" = {parameter.default!r}"
        yield fact


def surface():
    return sorted({*commands(), *matrix_keys(), *exit_statuses(), *kinds(), *python_names()})


if __name__ == "__main__":
    print("\n".join(surface()))
