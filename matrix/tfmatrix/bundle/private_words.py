"""Finding the words that would give away who and where the reporter is, and their secrets."""

import contextlib
import getpass
import itertools
import os
import platform
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle import patterns
from tfmatrix.model.plan import Plan
from tfmatrix.sources.settings import read_sources

SHORTEST_SECRET = 6


@dataclass(frozen=True)
class PrivateWords:
    secrets: set[str]
    home: str
    users: set[str]
    hosts: set[str]


def private_words(plan: Plan, scripts: Iterable[str]) -> PrivateWords:
    """`scripts` holds the text of each script in the plan."""
    return PrivateWords(
        secrets=_secrets(plan, scripts),
        home=str(Path.home()),
        users=_user_names(plan),
        hosts=_host_names(plan),
    )


def _secrets(plan: Plan, scripts: Iterable[str]) -> set[str]:
    """A secret that is recognised anywhere, by its name, is removed everywhere."""
    secrets = set()
    for name, value in _named_values(plan, scripts):
        if patterns.SECRET_NAME.search(name) and len(value) >= SHORTEST_SECRET:
            secrets.add(value)
    for address in read_sources().indexes:
        secrets.update(patterns.PASSWORD_IN_ADDRESS.findall(address))
    # What begins like this is the path of a secret's file, or the next flag.
    return {secret for secret in secrets if not secret.startswith(("/", "-"))}


def _named_values(plan: Plan, scripts: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each name and value in the environment, the axes, the script's arguments and the code."""
    yield from os.environ.items()
    for cell in plan.cells:
        yield from cell.axes.items()
    arguments = plan.matrix.options.args
    yield from itertools.pairwise(arguments)
    for argument in arguments:
        name, _, value = argument.partition("=")
        yield name, value
    for code in scripts:
        for match in patterns.QUOTED_SECRET.finditer(code):
            yield match["lead"], match["value"]


def _user_names(plan: Plan) -> set[str]:
    """The user who packs the run, and the owners of the home folders that its scripts came from."""
    names = {Path.home().name}
    for scenario in plan.scenarios.values():
        for home in patterns.ANY_HOME.findall(scenario.folder):
            names.add(Path(home).name)
    with contextlib.suppress(KeyError, OSError):  # In a container, the user may have no name.
        names.add(getpass.getuser())
    return names - {""}


def _host_names(plan: Plan) -> set[str]:
    """The host that ran the plan and the one that packs it, each with and without its domain."""
    names = set()
    for full_name in (plan.host.name, platform.node()):
        names.add(full_name)
        names.add(full_name.partition(".")[0])
    return names - {""}
