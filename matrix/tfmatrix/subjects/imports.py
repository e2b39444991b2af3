"""The local modules that a script imports, and whether a file holds pytest tests."""

import ast
import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from tfmatrix.util.errors import UserError
from tfmatrix.util.files import read_bytes, read_text


def source_text(path: Path) -> str:
    """A script's text, for inspection. One in another declared encoding still runs, so it is no error here."""
    with contextlib.suppress(UserError):
        return read_text(path)
    return read_bytes(path).decode("latin-1").replace("\r\n", "\n")


def _tree(text: str) -> ast.Module:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError, RecursionError):
        warnings.simplefilter("ignore")
        return ast.parse(text)
    # Syntax that this Python does not know, or a notebook's: its plain import lines can still be read.
    lines = re.findall(r"^\s*((?:from [\w.]+ )?import \w[\w.]*(?: *, *\w[\w.]*)*)", text, re.M)
    with contextlib.suppress(SyntaxError):
        return ast.parse("\n".join(lines))
    return ast.Module([], [])


def local_modules(text: str, beside: Path, folder: Path) -> set[Path]:
    """The files under `folder` that `text`, a script in `beside`, imports directly or through one another."""
    found: set[Path] = set()
    pending = [(text, beside)]
    while pending:
        source, parent = pending.pop()
        for level, name in _imports(_tree(source)):
            roots = (
                [(parent / "x").parents[level - 1]]
                if 0 < level < len(parent.parts)
                else [beside, folder, folder / "src", parent]
            )
            for path in {path for root in roots for path in module_files(root, name)} - found:
                if path.is_relative_to(folder):
                    found.add(path)
                    pending.append((source_text(path), path.parent))
    return found


def _imports(tree: ast.Module) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}".strip(".")) for alias in node.names)


def module_files(root: Path, name: str) -> Iterator[Path]:
    for part in name.split("."):
        root = root / part
        yield from (path for path in (root / "__init__.py", root.with_name(f"{part}.py")) if os.path.isfile(path))


def has_test_name(path: Path) -> bool:
    return path.suffix == ".py" and (path.name.startswith("test_") or path.stem.endswith("_test"))


def is_test_file(path: Path) -> bool:
    """Training repositories often call their evaluation script test_model.py, so the name alone is not enough."""
    text = source_text(path)
    defines_tests = re.search(r"^\s*(async )?def test", text, re.M)
    own_main = "__main__" in text and not re.search(r"\b(pytest|unittest|test|absltest)\.main\(", text)
    return has_test_name(path) and bool(defines_tests) and (not own_main or "import pytest" in text)
