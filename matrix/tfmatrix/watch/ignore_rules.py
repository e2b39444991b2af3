"""What the `.gitignore` files of a folder and its parents leave out."""

from dataclasses import dataclass
from pathlib import Path

import pathspec

from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_text


@dataclass(frozen=True)
class _IgnoreFile:
    folder: Path
    patterns: pathspec.GitIgnoreSpec


@dataclass(frozen=True)
class IgnoreRules:
    """Paths are relative to the top folder."""

    innermost_first: tuple[_IgnoreFile, ...] = ()

    def within(self, root: Path, folder: Path) -> "IgnoreRules":
        """These rules and the folder's own. A file that is missing or unreadable adds none."""
        try:
            lines = read_text(root / folder / ".gitignore").split("\n")
            patterns = pathspec.GitIgnoreSpec.from_lines(lines)
        except (UserError, ValueError):
            return self
        return IgnoreRules((_IgnoreFile(folder, patterns), *self.innermost_first))

    def ignores(self, path: Path, is_folder: bool) -> bool:
        """The innermost file that says anything of the path decides."""
        for file in self.innermost_first:
            name = str(path.relative_to(file.folder))
            if is_folder:
                name += "/"
            is_ignored = file.patterns.check_file(name).include
            if is_ignored is not None:
                return is_ignored
        return False
