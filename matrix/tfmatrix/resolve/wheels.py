"""Building a wheel from a source archive."""

import datetime
import tempfile
from pathlib import Path

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive
from tfmatrix.resolve import without_uv
from tfmatrix.resolve.uv import OLDEST_BUILD_TOOLS, complaint, cutoff_arguments, run_uv
from tfmatrix.sources.downloads import Downloads


def wheel_of(downloads: Downloads, archive: Archive, interpreter: Path, python: str, as_of: str) -> Path:
    """The file to install. A source archive is built once for each Python, and the wheel is kept beside it."""
    path = downloads.path(archive)
    if not archive.is_source:
        return path
    context = downloads.context
    built = path.parent / f"python{python}"
    with context.exclusive(f"wheel-{archive.sha256}-{python}"):
        if not built.exists():
            with (
                context.events.activity(f"Building {archive.name} {archive.version} from source"),
                tempfile.TemporaryDirectory(dir=context.cache.scratch()) as scratch,
            ):
                output = _build(downloads, archive, interpreter, python, as_of, Path(scratch))
                output.replace(built)
    return next(built.glob("*.whl"))


def _build(downloads: Downloads, archive: Archive, interpreter: Path, python: str, as_of: str, scratch: Path) -> Path:
    """Build with the tools of the lock's day, and return the folder that holds the wheel."""
    if without_uv.is_needed(python):
        return without_uv.build_wheel(downloads, archive, interpreter, python, scratch)
    source = downloads.path(archive)
    undated = ["build", "--wheel", str(source), f"--python={interpreter}", "--out-dir=out"]
    day = max(datetime.date.fromisoformat(as_of), OLDEST_BUILD_TOOLS)
    dated = [*undated, *cutoff_arguments(day, {})]
    # A package exempt from the date may need build tools that the date hides.
    for arguments in (dated, undated):
        result = run_uv(downloads.context, downloads.index.sources_that_answer(), arguments, cwd=scratch)
        if result.returncode == 0:
            return scratch / "out"
    problem = f"{archive.name} {archive.version} does not build on Python {python}"
    raise CellError(Kind.BUILD, f"{problem}: {complaint(result.stdout)}", result.stdout)
