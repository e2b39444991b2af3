"""A git repository, as far as a search over its commits needs it."""

import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from tfmatrix.runtime.context import Context
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.settings import without_credentials
from tfmatrix.util import versions
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import extract_file

VERSION_IN_A_TAG = re.compile(r"(?<![\d.])\d+(?:\.\d+)+\S*$")
ADDRESS = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")


class GitFailure(Exception):
    """The text is what git said last."""


def is_an_address(location: str) -> bool:
    return ADDRESS.match(location) is not None


def check_location(context: Context, location: str | None) -> None:
    """Refuse at once what would otherwise fail only after the search over releases."""
    if not shutil.which("git"):
        raise UserError("--commits needs git, which is not installed.", "Install git.")
    if not location or is_an_address(location):
        return
    try:
        Repository(context, Path(location)).tags()
    except GitFailure as failure:
        raise UserError(f"{location} is not a git repository: {failure}", "Name a clone, or its address.") from None


@dataclass(frozen=True)
class Repository:
    context: Context
    folder: Path

    @classmethod
    def opened(cls, context: Context, location: str) -> "Repository":
        """An address is cloned into a temporary folder. A local clone is only read."""
        if not is_an_address(location):
            return cls(context, Path(location))
        clone = cls(context, Path(tempfile.mkdtemp(dir=context.cache.scratch())))
        context.events.notice(f"Cloning {without_credentials(location)}")
        clone._git("clone", "--quiet", "--bare", "--", location, ".")
        return clone

    def _git(self, *words: str) -> str:
        variables = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
        done = run_tool(self.context.stop, ["git", "-C", self.folder, *words], variables)
        if done.returncode:
            raise GitFailure(without_credentials(done.stdout).strip().rpartition("\n")[2])
        return done.stdout.strip()

    def tags(self) -> list[str]:
        return self._git("tag", "--list").splitlines()

    def commit_of_release(self, version: str) -> str | None:
        """A tag may be written `1.2`, `v1.2.0` or `name-1.2`."""
        for tag in sorted(self.tags(), key=len):
            match = VERSION_IN_A_TAG.search(tag)
            if match and versions.try_parse(match[0]) == Version(version):
                return self._git("rev-parse", f"refs/tags/{tag}^{{commit}}")
        return None

    def path_between(self, older: str, newer: str) -> list[str]:
        """From the commit at which the two part, along the newer one's main line."""
        fork = self._git("merge-base", older, newer)
        later = self._git("rev-list", "--first-parent", "--reverse", f"{fork}..{newer}").split()
        return [fork, *later]

    def date_and_title(self, commit: str) -> tuple[str, str]:
        date, _, title = self._git("log", "--max-count=1", "--no-show-signature", "--format=%cs %s", commit).partition(
            " "
        )
        return date, title

    def origin(self) -> str:
        """The address that it was cloned from, or nothing."""
        try:
            return self._git("config", "--get", "remote.origin.url")
        except GitFailure:
            return ""

    def existing(self, commit: str, paths: Sequence[str]) -> list[str]:
        return self._git("ls-tree", "--full-tree", "--name-only", commit, "--", *paths).splitlines()

    def extract(self, commit: str, path: str, target: Path) -> None:
        """Put one file or folder of a commit into `target`, without the folders that lead to it."""
        parent, _, name = path.rpartition("/")
        with tempfile.TemporaryDirectory(dir=self.context.cache.scratch()) as folder:
            packed = Path(folder, "tree.tar")
            self._git("archive", f"--output={packed}", f"{commit}:{parent}", name)
            with tarfile.open(packed) as archive:
                for member in filter(tarfile.TarInfo.isfile, archive):
                    extract_file(archive, member, target)
