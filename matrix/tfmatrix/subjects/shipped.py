"""The scripts and matrix files that come with tfmatrix, by the words that name them."""

from pathlib import Path

from tfmatrix.util.resources import shipped


def shipped_scripts() -> dict[str, Path]:
    return _by_stem("*.py")


def shipped_matrices() -> dict[str, Path]:
    return _by_stem("*.toml")


def _by_stem(pattern: str) -> dict[str, Path]:
    paths = sorted(shipped("scenarios").glob(pattern))
    return {path.stem: path for path in paths}
