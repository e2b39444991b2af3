"""A file or a folder of pytest tests."""

import re
from pathlib import Path

from tfmatrix.model.scenario import Scenario
from tfmatrix.subjects.base import TargetKind
from tfmatrix.subjects.imports import source_text, sources_of
from tfmatrix.util.errors import UserError

DEFINES_A_TEST = re.compile(r"^\s*(async )?def test", re.M)
STARTS_A_TEST_RUNNER = re.compile(r"\b(pytest|unittest|test|absltest)\.main\(")
FOLDERS_OF_OTHERS = {"site-packages", "results"}
"""These hold the tests of installed packages, and the copies that earlier runs kept."""


class Suite(TargetKind):
    name = "pytest"
    python_words = ("-m", "pytest")
    has_tests = True
    entry_is_source = True

    def from_path(self, path: Path, folder: Path) -> Scenario | None:
        if path.is_dir():
            tests = _test_files_under(path)
        elif _is_test_file(path):
            tests = [path]
        else:
            return None

        sources: dict[str, str] = {}
        for file in tests + _conftests(tests, folder):
            sources |= sources_of([file], source_text(file), folder)
        return Scenario(
            name=path.stem,
            kind=self.name,
            entry=str(path.relative_to(folder)),
            folder=str(folder),
            sources=sources,
            requires=("pytest",),
        )


def _has_test_name(path: Path) -> bool:
    if path.suffix != ".py":
        return False
    return path.name.startswith("test_") or path.stem.endswith("_test")


def _is_test_file(path: Path) -> bool:
    """Training repositories often call their evaluation script test_model.py, so the name alone is not enough."""
    if not _has_test_name(path):
        return False
    text = source_text(path)
    if not DEFINES_A_TEST.search(text):
        return False
    has_own_main = "__main__" in text and not STARTS_A_TEST_RUNNER.search(text)
    return "import pytest" in text or not has_own_main


def _test_files_under(top: Path) -> list[Path]:
    files = []
    for path in sorted(top.rglob("*.py")):
        is_the_users = FOLDERS_OF_OTHERS.isdisjoint(path.relative_to(top).parts)
        if is_the_users and _has_test_name(path):
            files.append(path)
    if not files:
        problem = f"{top} is a folder without test files."
        raise UserError(problem, f"To run a script in it, use --project {top} SCRIPT.")
    return files


def _conftests(tests: list[Path], folder: Path) -> list[Path]:
    """Each conftest.py inside `folder` that pytest would load for these tests."""
    parents: set[Path] = set()
    for test in tests:
        parents.update(parent for parent in test.parents if parent.is_relative_to(folder))
    candidates = [parent / "conftest.py" for parent in sorted(parents)]
    return [path for path in candidates if path.is_file()]
