"""The commands. Each is the function of its own name, in the module of that name in this folder.

Every one of these modules is loaded at start-up, for its flags and its help. So each imports the rest of tfmatrix only
inside its functions, which keeps `--help` quick.
"""

import importlib

import click

from tfmatrix import __version__

COMMANDS = (
    "run",
    "plan",
    "build",
    "shell",
    "bisect",
    "why",
    "reduce",
    "triage",
    "crossload",
    "report",
    "nightly",
    "diff",
    "gc",
    "bundle",
    "rerun",
    "doctor",
    "init",
)
"""docs/reference.md lists them in this order."""


def _load(name: str) -> click.Command:
    module = importlib.import_module(f"{__name__}.{name}")
    command: click.Command = getattr(module, name)
    return command


@click.group(
    commands=[_load(name) for name in COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(__version__, prog_name="tfmatrix")
def cli() -> None:
    """Run a script on many TensorFlow, Python and CUDA versions, and see which combination fails and how.

    \b
    tfmatrix run train.py --tf 2.12..2.16
    """
