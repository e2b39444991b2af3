"""Where the files that ship with tfmatrix are."""

import functools
import tomllib
from pathlib import Path
from typing import Any, Literal

PACKAGE = Path(__file__).resolve().parent.parent
PROBE = PACKAGE / "probe"


def shipped(folder: Literal["images", "scenarios"]) -> Path:
    """The folder inside an installed wheel, or at the top of a checkout."""
    installed = PACKAGE / "shipped" / folder
    return installed if installed.is_dir() else PACKAGE.parent.parent / folder


@functools.cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads((PACKAGE / "data" / f"{name}.toml").read_text(encoding="utf-8"))
