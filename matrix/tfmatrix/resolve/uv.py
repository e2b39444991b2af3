"""Calling uv with the user's index and certificates, and nothing else of theirs."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.runtime.context import Context
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.http import certificate_file
from tfmatrix.sources.settings import Sources, without_credentials

RESOLVING = "uv-resolve"
KEPT = ("UV_HTTP_", "UV_CONCURRENT_", "UV_INSECURE_HOST", "UV_KEYRING_PROVIDER")
DROPPED = ("UV_", "PIP_", "PYTHON", "VIRTUAL_ENV", "CONDA_")


def run_uv(
    context: Context, sources: Sources, arguments: Sequence[str | Path], *, cwd: Path, cache: str = RESOLVING
) -> subprocess.CompletedProcess[str]:
    from uv import find_uv_bin  # the pack that checks a GPU host builds nothing, and leaves uv out

    env = {name: value for name, value in os.environ.items() if name.startswith(KEPT) or not name.startswith(DROPPED)}
    if cache == RESOLVING:
        context.cache.use(cache, "what uv keeps for resolving")
    env |= {
        "UV_CACHE_DIR": str(context.cache.folder(cache)),
        "UV_DEFAULT_INDEX": sources.index,
        "UV_SYSTEM_CERTS": "1",
        "UV_NO_CONFIG": "1",
        "UV_NO_PROGRESS": "1",
        "UV_NO_WRAP": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "NO_COLOR": "1",
    }
    if sources.extra_indexes:
        env["UV_INDEX"] = " ".join(sources.extra_indexes)
    if bundle := certificate_file():
        env["SSL_CERT_FILE"] = bundle
    result = run_tool(context.stop, [find_uv_bin(), *arguments], env, cwd)
    result.stdout = without_credentials(result.stdout)
    return result


def complaint(output: str) -> str:
    """uv's error as one line."""
    lines = [line.strip(" \u00d7\u2570\u251c\u2500\u25b6\u2502") for line in output.splitlines()]
    start = next((n for n, line in enumerate(output.splitlines()) if line.lstrip().startswith(("error", "\u00d7"))), 0)
    text = " ".join(line.removeprefix("error: ") for line in lines[start : start + 6] if line)
    return text.partition(" hint: ")[0][:600]
