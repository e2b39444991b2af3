"""What git says of a script's folder. Without git, or outside a repository, it says nothing."""

import os
import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from tfmatrix.model.reads import Repository

GIT_SECONDS = 10
CREDENTIALS_IN_ADDRESS = re.compile(r"(?<=://).*@|[?#].*")


def repository_of(folder: Path, scripts: Collection[str]) -> Repository | None:
    """None unless the commit holds something of this folder, which may merely lie inside a checkout."""
    if not _git(folder, "ls-tree", "--name-only", "HEAD"):
        return None
    commit = _git(folder, "rev-parse", "HEAD").strip()
    changed_files = _git(folder, "status", "--porcelain", "--untracked-files=no")
    uncommitted_scripts = ""
    if scripts:
        uncommitted_scripts = _git(folder, "ls-files", "--others", "--", *scripts)
    return Repository(commit, _address(folder), dirty=bool(changed_files or uncommitted_scripts))


def ignored_by_git(folder: Path, names: Collection[str]) -> set[str]:
    """Git also knows the rules of the folders above this one, and the user's own."""
    answer = _git(folder, "check-ignore", "-z", "--stdin", given="\0".join(names))
    return set(answer.split("\0")) - {""}


def _address(folder: Path) -> str:
    remotes = _git(folder, "remote").split()
    if not remotes:
        return ""
    remote = remotes[0]
    if "origin" in remotes:
        remote = "origin"
    address = _git(folder, "config", "--get", f"remote.{remote}.url").strip()
    return CREDENTIALS_IN_ADDRESS.sub("", address)


def _git(folder: Path, *arguments: str, given: str = "") -> str:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, input=os.fsencode(given), capture_output=True, timeout=GIT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    if done.returncode:
        return ""
    return done.stdout.decode(errors="replace")
