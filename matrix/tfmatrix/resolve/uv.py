"""Calling uv with the user's index and certificates, and nothing else of theirs."""

import datetime
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfmatrix.runtime.context import Context
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.http import certificate_file
from tfmatrix.sources.settings import Sources, without_credentials

RESOLVING = "uv-resolve"
"""The folder of the cache that uv gets, unless the caller names another."""
DROPPED_VARIABLES = ("UV_", "PIP_", "PYTHON", "VIRTUAL_ENV", "CONDA_")
KEPT_VARIABLES = ("UV_HTTP_", "UV_CONCURRENT_", "UV_INSECURE_HOST", "UV_KEYRING_PROVIDER")
"""These say how to reach an index, and cannot change what is locked."""
FIXED_VARIABLES = {
    "UV_SYSTEM_CERTS": "1",
    "UV_NO_CONFIG": "1",
    "UV_NO_PROGRESS": "1",
    "UV_NO_WRAP": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "NO_COLOR": "1",
}
OLDEST_BUILD_TOOLS = datetime.date(2019, 3, 1)
"""Before this day, the date would also hide the setuptools that source builds need."""

ERROR_STARTS = ("error", "\N{MULTIPLICATION SIGN}")
DECORATION = " \N{MULTIPLICATION SIGN}╰├─▶│"
"""What uv draws around the causes of an error."""
COMPLAINT_LINES = 6
COMPLAINT_CHARACTERS = 600


def run_uv(
    context: Context, sources: Sources, arguments: Sequence[str | Path], *, cwd: Path, cache: str = RESOLVING
) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin  # The pack that checks a GPU host builds nothing, and leaves uv out.

    if cache == RESOLVING:
        context.cache.use(cache, "what uv keeps for resolving")
    variables = _variables(sources, context.cache.folder(cache))
    result = run_tool(context.stop, [find_uv_bin(), *arguments], variables, cwd)
    result.stdout = without_credentials(result.stdout)
    return result


def _variables(sources: Sources, cache: Path) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if _is_passed_on(name)}
    variables |= FIXED_VARIABLES
    variables["UV_CACHE_DIR"] = str(cache)
    variables["UV_DEFAULT_INDEX"] = sources.index
    if sources.extra_indexes:
        variables["UV_INDEX"] = " ".join(sources.extra_indexes)
    if bundle := certificate_file():
        variables["SSL_CERT_FILE"] = bundle
    return variables


def _is_passed_on(name: str) -> bool:
    return name.startswith(KEPT_VARIABLES) or not name.startswith(DROPPED_VARIABLES)


def cutoff_arguments(date: datetime.date | None, later: Mapping[str, datetime.date]) -> list[str]:
    """The flags that hide what was uploaded after `date`. Each package in `later` has a day of its own."""
    if date is None:
        return []
    arguments = [f"--exclude-newer={_end_of(date)}"]
    own_days = {"setuptools": OLDEST_BUILD_TOOLS, **later}
    for name, day in own_days.items():
        if day > date:
            arguments.append(f"--exclude-newer-package={name}={_end_of(day)}")
    return arguments


def _end_of(day: datetime.date) -> str:
    """uv reads a bare date in the local time zone, and a lock must not depend on that."""
    return f"{day}T23:59:59Z"


def complaint(output: str) -> str:
    """uv's error as one line."""
    parts = []
    for line in _from_first_error(output.splitlines())[:COMPLAINT_LINES]:
        if words := line.strip(DECORATION):
            parts.append(words.removeprefix("error: "))
    text, _, _hint = " ".join(parts).partition(" hint: ")
    return text[:COMPLAINT_CHARACTERS]


def _from_first_error(lines: list[str]) -> list[str]:
    for number, line in enumerate(lines):
        if line.lstrip().startswith(ERROR_STARTS):
            return lines[number:]
    return lines
