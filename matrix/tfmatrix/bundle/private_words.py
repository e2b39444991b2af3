"""Finding the words that would give away who and where the reporter is, and their secrets."""

import contextlib
import dataclasses
import getpass
import os
import platform
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tfmatrix.backends.table import BACKENDS
from tfmatrix.bundle import patterns
from tfmatrix.bundle.secret_names import Pair
from tfmatrix.bundle.secret_search import Secret, SecretSearch
from tfmatrix.model.axis_groups import group_of
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Plan
from tfmatrix.sources.settings import read_sources

WORDS_OF_EVERY_RUN = {"tensorflow", "keras", "numpy", *BACKENDS, "scripts", "cells", "latest", *Kind}


@dataclass(frozen=True)
class PrivateWords:
    secrets: dict[str, Secret]
    """By value."""
    home: str
    users: set[str]
    hosts: set[str]
    vocabulary: set[str] = field(default_factory=set)
    """Words that the code or the run needs, even if one of them is also a password."""


def private_words(plan: Plan, search: SecretSearch) -> PrivateWords:
    """`search` has seen the run's files. This adds its options and axes, and this host's own settings."""
    _search_the_plan(plan, search)
    _search_this_host(search)
    vocabulary = search.identifiers | WORDS_OF_EVERY_RUN
    for scenario in plan.scenarios.values():
        vocabulary.update(re.findall(r"[a-z_]+", scenario.entry))
    return PrivateWords(
        secrets=_numbered_along_axes(search.found, plan),
        home=str(Path.home()),
        users=_user_names(plan),
        hosts=_host_names(plan),
        vocabulary=vocabulary,
    )


def _search_the_plan(plan: Plan, search: SecretSearch) -> None:
    options = plan.matrix.options
    settings = [{key: value} for cell in plan.cells for key, value in cell.axes.items() if group_of(key)]
    search.document(settings, with_random_words=True)
    search.arguments(options.args)
    search.command(options.setup or "")
    search.record(msgspec.to_builtins(plan, str_keys=True))
    search.document(plan.matrix.axes)


def _search_this_host(search: SecretSearch) -> None:
    search.pairs(Pair(name, value) for name, value in os.environ.items() if name not in ("PWD", "OLDPWD"))
    sources = read_sources()
    addresses = [value for value in os.environ.values() if "://" in value]
    search.text("\n".join([*sources.indexes, sources.channel, *addresses]), is_prose=True)


def _numbered_along_axes(found: dict[str, Secret], plan: Plan) -> dict[str, Secret]:
    values_by_axis: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in plan.cells:
        for key, value in cell.axes.items():
            if value in found and Pair(key, value).is_secret:
                values_by_axis[key][value] = None
    secrets = dict(found)
    for key, values in values_by_axis.items():
        for number, value in enumerate(values, start=1):
            secrets[value] = dataclasses.replace(found[value], name=key, number=number if len(values) > 1 else 0)
    return secrets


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
