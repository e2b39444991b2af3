"""`init`."""

from pathlib import Path

from tfmatrix.errors import Exit, UserError
from tfmatrix.resources import PACKAGE


def init(path: str) -> Exit:
    target = Path(path, "tfmatrix.toml") if Path(path).is_dir() else Path(path)
    if target.suffix != ".toml":
        raise UserError(f"A matrix file's name ends in .toml, and {target} does not.", f"Did you mean {target}.toml?")
    try:
        with target.open("xb") as stream:
            stream.write((PACKAGE / "data/example.toml").read_bytes())
    except FileExistsError:
        raise UserError(f"{target} exists already.", "Name another file, or remove that one.") from None
    except OSError as error:
        raise UserError(f"Cannot write {target}: {error.strerror}.", "Name another file.") from None
    argument = "" if target == Path("tfmatrix.toml") else f" {target}"
    print(f"Wrote {target}. See its cells with `tfmatrix plan{argument}`, and run them with `tfmatrix run{argument}`.")
    return Exit.OK
