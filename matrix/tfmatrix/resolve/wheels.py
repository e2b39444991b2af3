"""Wheels: reading their metadata, and building one from a source archive."""

import datetime
import tempfile
import zipfile
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement

from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive
from tfmatrix.resolve.resolver import OLDEST_BUILD_TOOLS, cutoff_arguments
from tfmatrix.resolve.uv import complaint, run_uv
from tfmatrix.sources.downloads import Downloads


def _info_folder(wheel: zipfile.ZipFile) -> str:
    return next(top for name in wheel.namelist() if (top := name.partition("/")[0]).endswith(".dist-info"))


def declared_requirements(wheel: Path, python: str, extra: str = "") -> list[Requirement]:
    with zipfile.ZipFile(wheel) as archive:
        metadata, _ = parse_email(archive.read(f"{_info_folder(archive)}/METADATA"))
    platform = {"python_version": python, "python_full_version": f"{python}.99", "extra": extra}
    found = []
    for line in metadata.get("requires_dist", ()):
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        if not requirement.marker or requirement.marker.evaluate(platform):
            found.append(requirement)
    return found


def metadata_only(wheel: Path, folder: Path) -> Path:
    """A wheel of the same name that holds only the metadata. uv would unpack the whole gigabyte just to resolve."""
    with zipfile.ZipFile(wheel) as whole, zipfile.ZipFile(folder / wheel.name, "w") as light:
        info = _info_folder(whole)
        for name in ("METADATA", "WHEEL", "RECORD"):
            light.writestr(f"{info}/{name}", b"" if name == "RECORD" else whole.read(f"{info}/{name}"))
    return folder / wheel.name


def wheel_of(downloads: Downloads, archive: Archive, interpreter: Path, python: str, as_of: str) -> Path:
    """The file to install. A source archive is built once for each Python, and the wheel is kept beside it."""
    source = downloads.path(archive)
    if not archive.is_source:
        return source
    context, kept = downloads.context, source.parent / f"python{python}"
    with context.exclusive(f"wheel-{archive.sha256}-{python}"):
        if not kept.exists():
            day = max(datetime.date.fromisoformat(as_of), OLDEST_BUILD_TOOLS)
            with (
                context.events.activity(f"Building {archive.name} {archive.version} from source"),
                tempfile.TemporaryDirectory(dir=context.cache.scratch()) as name,
            ):
                # A package exempt from the date may need build tools that the date hides.
                for dated in (cutoff_arguments(day, {}), []):
                    arguments = ["build", "--wheel", str(source), f"--python={interpreter}", "--out-dir=out", *dated]
                    result = run_uv(context, downloads.index.sources, arguments, cwd=Path(name))
                    if result.returncode == 0:
                        break
                else:
                    problem = f"{archive.name} {archive.version} does not build on Python {python}"
                    raise CellError("build", f"{problem}: {complaint(result.stdout)}", result.stdout)
                Path(name, "out").replace(kept)
    return next(kept.glob("*.whl"))
