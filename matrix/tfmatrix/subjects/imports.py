"""Reading Python source: its text, and the local modules that it imports."""

import ast
import json
import os
import re
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.subjects import python_2
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_bytes, read_text, sha256_of

PLAIN_IMPORT = re.compile(r"^\s*((?:from [\w.]+ )?import \w[\w.]*(?: *, *\w[\w.]*)*)", re.M)


@dataclass(frozen=True)
class _Import:
    name: str
    level: int = 0
    """How many dots a relative import begins with."""


def source_text(path: Path) -> str:
    """The text of a file of Python source, for inspection."""
    data = read_bytes(path)
    try:
        if not json.detect_encoding(data).startswith("utf-8"):
            # Python cannot read UTF-16, in which some Windows editors save, so cells get such a script as UTF-8.
            return read_text(path)
        with tokenize.open(path) as stream:
            return stream.read()
    except (SyntaxError, UnicodeError, LookupError, UserError):
        # Whether this still runs is for the cell's own Python to say, so it is no error here.
        return path.read_text(encoding="utf-8", errors="replace")


def sources_of(files: Sequence[Path], text: str, folder: Path) -> dict[str, str]:
    """`Scenario.sources` for these files and the local modules that `text`, their code, imports from the first one."""
    modules = local_modules(text, files[0].parent, folder)
    paths = sorted(modules.union(files))
    return {str(path.relative_to(folder)): sha256_of(path) for path in paths}


def local_modules(text: str, beside: Path, folder: Path) -> set[Path]:
    """The files under `folder` that `text`, a script in `beside`, imports directly or through one another."""
    import_path = [beside, folder, folder / "src"]
    found: set[Path] = set()
    pending = _imported_files(text, beside, import_path)
    while pending:
        path = pending.pop()
        if path not in found and path.is_relative_to(folder):
            found.add(path)
            pending += _imported_files(source_text(path), path.parent, import_path)
    return found


def python_2_at(script: Path, folder: Path) -> str:
    """`Scenario.python_2_at`. An import inside an `if`, a `try` or a function may be meant for Python 2 alone."""
    import_path = [script.parent, folder, folder / "src"]
    pending = [script]
    for path in pending:  # The list grows while it is read.
        text = source_text(path)
        line = python_2.first_line_of_it(text)
        if line:
            return f"{path.relative_to(folder)}:{line}"
        always = [node for node in _syntax_tree(text).body if isinstance(node, ast.Import | ast.ImportFrom)]
        imported = _imported_files(ast.unparse(ast.Module([*always], [])), path.parent, import_path)
        pending += [each for each in imported if each not in pending and each.is_relative_to(folder)]
    return ""


def module_files(root: Path, name: str) -> list[Path]:
    """The files that importing a dotted name from `root` would run, outermost first."""
    candidates = []
    for part in name.split("."):
        root = root / part
        candidates.append(root / "__init__.py")
        candidates.append(root.with_name(f"{part}.py"))
    return [path for path in candidates if os.path.isfile(path)]


def _imported_files(text: str, own_folder: Path, import_path: list[Path]) -> list[Path]:
    files = []
    for imported in _imports(text):
        for root in _roots(imported, own_folder, import_path):
            files += module_files(root, imported.name)
    return files


def _roots(imported: _Import, own_folder: Path, import_path: list[Path]) -> list[Path]:
    """The folders in which an import may find its module."""
    if 0 < imported.level < len(own_folder.parts):
        upwards = [own_folder, *own_folder.parents]
        return [upwards[imported.level - 1]]
    return [*import_path, own_folder]


def _imports(text: str) -> Iterator[_Import]:
    for node in ast.walk(_syntax_tree(text)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield _Import(alias.name)
        elif isinstance(node, ast.ImportFrom):
            package = node.module or ""
            for alias in node.names:
                yield _Import(f"{package}.{alias.name}".strip("."), node.level)


def _syntax_tree(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # The last two mean too deep a nesting.
        return _tree_of_plain_imports(text)


def _tree_of_plain_imports(text: str) -> ast.Module:
    """Where the syntax is a notebook's, or one that this Python does not know, plain import lines can still be read."""
    imports = "\n".join(PLAIN_IMPORT.findall(text))
    if python_2.first_line_of_it(text):
        imports = python_2.imports_of(text)
    try:
        return ast.parse(imports)
    except SyntaxError:
        return ast.parse("")
