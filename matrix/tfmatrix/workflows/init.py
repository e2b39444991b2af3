"""Writing the example of a matrix file."""

from pathlib import Path

from tfmatrix.config.targets import DEFAULT_FILE
from tfmatrix.util.errors import UserError
from tfmatrix.util.resources import PACKAGE

EXAMPLE = PACKAGE / "data/example.toml"


def write_example(place: str) -> Path:
    """`place` is the new file, or the folder for it. This returns the file, and never overwrites one."""
    path = Path(place)
    if path.is_dir():
        path = path / DEFAULT_FILE
    if path.suffix != ".toml":
        raise UserError(f"A matrix file's name ends in .toml, and {path} does not.", f"Did you mean {path}.toml?")
    try:
        with path.open("xb") as stream:
            stream.write(EXAMPLE.read_bytes())
    except FileExistsError:
        raise UserError(f"{path} exists already.", "Name another file, or remove that one.") from None
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.", "Name another file.") from None
    return path
