"""The flags that several commands share.

A flag that changes a matrix has the name of its key in a matrix file, and a field of that name in `workflows/flags.py`.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from tfmatrix.backends import table as backends
from tfmatrix.model.kinds import NOTE_KINDS

F = TypeVar("F", bound=Callable[..., Any])


class Seconds(click.FloatRange):
    name = "number of seconds"

    def _describe_range(self) -> str:
        return "above 0"


class Count(click.IntRange):
    name = "whole number"

    def _describe_range(self) -> str:
        return "1 or more"


SECONDS = Seconds(0, 1e9, min_open=True)
COUNT = Count(1, 10**9)
RATIO = click.FloatRange(1, 1000, min_open=True)
SEED = click.IntRange(0, 2**32 - 1)
TOLERANCE = click.FloatRange(0)


def _either(words: Sequence[str]) -> str:
    *leading, last = words
    return f"{', '.join(leading)} or {last}"


def _many(*names: str, metavar: str, help: str) -> Callable[[F], F]:
    """A flag that may be given several times."""
    return click.option(*names, metavar=metavar, multiple=True, help=help)


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several flags as one decorator. The help lists them in this order."""

    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


targets = click.argument("targets", nargs=-1, metavar="[TARGET]...")

axes = _together(
    _many("--tf", "tensorflow", metavar="VERSIONS", help="Such as 1.14,2.12..2.16,nightly. Default: latest."),
    _many("--python", metavar="VERSIONS", help="Default: the newest that the wheel supports and that resolves."),
    _many("--device", metavar="cpu,gpu", help="Default: both where there is a GPU, else cpu."),
    _many("--cuda", metavar="VERSIONS", help="Default: what the wheel was built for."),
    _many("--cudnn", metavar="VERSIONS", help="Default: what the wheel was built for."),
    _many("--with", "with_", metavar="PACKAGE", help="A requirement, or an axis such as numpy=1.26,2.0."),
    _many("--env", metavar="NAME=VALUES", help="An environment variable as an axis."),
    _many("--param", metavar="NAME=VALUES", help="An axis that reaches the script as --NAME=VALUE."),
    _many("--as-of", metavar="DATES", help="The date of the other packages: release (default), today or 2020-10-01."),
    _many("--image", metavar="IMAGES", help="An existing image, used as it is."),
    _many("--interpreter", metavar="PYTHONS", help="An existing environment's python, used as it is."),
)

backend = click.option("--backend", type=click.Choice(backends.choices()), help="Default: auto.")
host = _together(
    click.option("--base-image", metavar="IMAGE", help="The glibc image to build on. Default: a slim Debian."),
    _many(
        "--gpus", metavar="CARDS", help="The cards to use, by index, UUID or model; 0:1 is a MIG slice. Default: all."
    ),
    click.option("--project", metavar="DIR", help="Give each attempt its own copy of this folder to work in."),
    _many("--data", metavar="SRC[:DST][:rw]", help="Mount data without copying it. Read-only unless :rw."),
    click.option("--no-network", "network", flag_value=False, default=None, type=bool, help="Cut off the network."),
    click.option(
        "--memory", metavar="SIZE", help="The most memory for one cell, such as 8G. Default: 90% of the host's."
    ),
)
environment = _together(
    backend,
    _many("-r", "--requirements", metavar="FILE", help="A requirements file, package list, environment.yml or lock."),
    click.option("--strict-requirements", is_flag=True, default=None, help="Skip a cell whose pins cannot hold."),
    _many("--system-package", "--system-packages", "system_packages", metavar="NAME", help="A Debian package to add."),
    click.option("--cuda-from", metavar="IMAGE|DIR", help="Where to take CUDA 8.0 or 9.0 from, up to TensorFlow 1.12."),
    host,
)

pacing = _together(
    _many("--only", metavar="PATTERN", help="Keep the cells whose id or scenario holds this, or with KEY=VALUE."),
    click.option("-j", "--jobs", type=COUNT, metavar="N", help="CPU cells at once. Default: one a core, up to 8."),
    click.option("--repeat", type=COUNT, metavar="N", help="Attempts of each cell. Default: 1."),
    click.option("--timeout", type=SECONDS, metavar="S", help="The longest that an attempt may run. Default: 1800."),
    click.option("--stall", type=SECONDS, metavar="S", help="How long without progress is a hang. Default: 60."),
    click.option("--warm/--no-warm", default=None, help="Fork cells from one import. Default: for bundled scenarios."),
    click.option("--slurm", is_flag=True, help="Run each attempt as a Slurm job, as [slurm] in the matrix file says."),
    click.option("--keep", is_flag=True, default=None, help="Keep each attempt's working folder in the run."),
)
rerunning = _together(backend, host, pacing)

running = _together(
    click.option("-m", "--module", metavar="MODULE", help="Run a module, as python -m does."),
    pacing,
    click.option("--steps", type=COUNT, metavar="N", help="Stop a healthy run after N training steps, as a pass."),
    click.option(
        "--for", "for_seconds", type=SECONDS, metavar="S", help="Stop a healthy run after training S seconds."
    ),
    click.option("--setup", metavar="CMD", help="A shell command run once for each environment; its files are reused."),
    click.option(
        "--no-watch", "watch", flag_value=False, default=None, type=bool, help="Attach no hooks to TensorFlow."
    ),
    click.option("--loss", metavar="REGEX", help="Read the loss from the output, from the first group."),
    _many("--fail-on", metavar="KINDS", help=f"Make {_either(NOTE_KINDS)} a failure instead of a note."),
    _many("--allow", metavar="KINDS", help="Make a silent fault, such as nan or untrained, a note."),
    click.option("--slow-ratio", type=RATIO, metavar="X", help="Slow is this many times the reference. Default: 3."),
    _many("--fail-if", metavar="REGEX", help="Fail a cell if a line of its output matches."),
    click.option("--compare", is_flag=True, default=None, help="Check what it computes against the reference cell."),
    click.option("--seed", type=SEED, metavar="N", help="Seed Python, NumPy and TensorFlow. With --compare: 0."),
    _many("--reference", metavar="SETTING", help="Such as 2.15 or device=cpu. Default: the CPU, else the oldest."),
    click.option(
        "--rtol", type=TOLERANCE, metavar="X", help="Relative tolerance of --compare. Default: 1e-3, or by precision."
    ),
    click.option("--atol", type=TOLERANCE, metavar="X", help="Absolute tolerance of --compare. Default: 1e-5."),
)

shard = click.option("--shard", metavar="I/N", help="Only the Ith of N parts, which `report` merges into the whole.")
json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document, and progress on standard error.")
out = click.option("--out", metavar="DIR", help="The run's folder. Default: a new one under results/.")
resume = click.option("--resume", is_flag=True, help="Finish the run in --out, keeping its finished attempts.")
exit_zero = click.option("--exit-zero", is_flag=True, help="Exit 0 even if cells fail. Errors still give 3.")
bad = click.option(
    "--bad", multiple=True, metavar="SETTING...", help="An end that fails. Default: the latest TensorFlow."
)
unconfined = click.option(
    "--unconfined", is_flag=True, help="Run candidates even if neither a container nor the kernel can confine them."
)
