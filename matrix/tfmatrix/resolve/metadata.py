"""Reading a wheel's metadata."""

import zipfile
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement

from tfmatrix.resolve.requirements import applies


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
