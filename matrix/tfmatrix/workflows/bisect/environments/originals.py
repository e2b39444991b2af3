"""An end as the user gave it, with the file that lists its packages."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.model.selectors import FILE_KEY
from tfmatrix.plan.environments import find_interpreter
from tfmatrix.resolve.uv import complaint, run_uv
from tfmatrix.runtime.tools import run_tool
from tfmatrix.sources.index import Index
from tfmatrix.subjects.requirements import Requirements
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import user_path
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.bisect.settings import Settings, spelled

PRINT_THE_MINOR = "import sys; print('%d.%d' % sys.version_info[:2])"


@dataclass(frozen=True)
class Original:
    name: str
    """What messages call it."""
    planner: Planner
    """Plans it as `-r` would."""
    settings: Settings
    """Those that were given beside the file, and that override it."""


def original_of(planner: Planner, end: Settings, scratch: Path) -> Original:
    """An interpreter's packages are listed in the file `scratch`."""
    settings = {key: value for key, value in end.items() if key not in (FILE_KEY, "interpreter")}
    if FILE_KEY in end:
        _refuse_if_empty(end[FILE_KEY])
        return Original(end[FILE_KEY], with_file(planner, Path(end[FILE_KEY])), settings)
    if "interpreter" not in end:
        return Original(spelled(end, end) or "the other end", planner, settings)
    python = _list_packages(planner.index, find_interpreter(end["interpreter"]), scratch)
    return Original(end["interpreter"], with_file(planner, scratch), {"python": python} | settings)


def with_file(planner: Planner, file: Path) -> Planner:
    options = planner.matrix.options
    options = dataclasses.replace(options, requirements=(*options.requirements, str(file.expanduser().absolute())))
    return planner.with_matrix(dataclasses.replace(planner.matrix, options=options))


def with_pins(planner: Planner, pins: list[str]) -> Planner:
    """As with `--with`, they hold even against TensorFlow's own ranges, which a failing environment may break."""
    options = planner.matrix.options
    options = dataclasses.replace(options, requires=(*options.requires, *pins))
    return planner.with_matrix(dataclasses.replace(planner.matrix, options=options))


def _refuse_if_empty(file: str) -> None:
    needs = Requirements(is_an_environment=True)
    needs.add_file(user_path(file))
    if not needs.lines and not needs.axis_lines:
        raise UserError(f"{file} lists no packages.", "Export the environment again.")


def _list_packages(index: Index, interpreter: str, file: Path) -> str:
    """Returns the interpreter's minor version."""
    listed = run_uv(index.context, index.sources, ["pip", "list", f"--python={interpreter}"], cwd=file.parent)
    version = run_tool(index.context.stop, [interpreter, "-I", "-S", "-c", PRINT_THE_MINOR])
    for result in (listed, version):
        if result.returncode:
            raise UserError(f"Cannot list the packages of {interpreter}: {complaint(result.stdout)}")
    file.write_text(listed.stdout, encoding="utf-8")
    return version.stdout.split()[-1]
