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
    if installed.is_dir():
        return installed
    checkout = PACKAGE.parent.parent
    return checkout / folder


@functools.cache
def table(name: str) -> dict[str, Any]:
    """One of the tables of facts in data/."""
    path = PACKAGE / "data" / f"{name}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8"))
