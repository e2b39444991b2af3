"""Wheels: reading their metadata, and building one from a source archive."""

import datetime
import tempfile
import zipfile
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Archive
from tfmatrix.resolve.requirements import applies
from tfmatrix.resolve.uv import OLDEST_BUILD_TOOLS, complaint, cutoff_arguments, run_uv
from tfmatrix.sources.downloads import Downloads


def declared_requirements(wheel: Path, python: str, extra: str = "") -> list[Requirement]:
    """What the wheel asks for on this Python. A line that cannot be read is left out."""
    with zipfile.ZipFile(wheel) as archive:
        content = archive.read(f"{_info_folder(archive)}/METADATA")
    metadata, _unparsed = parse_email(content)
    requirements = []
    for line in metadata.get("requires_dist", ()):
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        if applies(requirement, python, extra):
            requirements.append(requirement)
    return requirements


def metadata_only(wheel: Path, folder: Path) -> Path:
    """A wheel of the same name that holds only the metadata. uv would unpack the whole gigabyte just to resolve."""
    target = folder / wheel.name
    with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(target, "w") as light:
        info = _info_folder(whole)
        for name in (f"{info}/METADATA", f"{info}/WHEEL"):
            light.writestr(name, whole.read(name))
        light.writestr(f"{info}/RECORD", b"")
    return target


def _info_folder(wheel: zipfile.ZipFile) -> str:
    top_names = (name.split("/")[0] for name in wheel.namelist())
    return next(name for name in top_names if name.endswith(".dist-info"))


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
