"""Small questions about a requirement, such as `numpy>=1.24`."""

from collections.abc import Iterable

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from tfmatrix.model.lock import Archive
from tfmatrix.model.plan import EnvironmentSpec


def name_of(requirement: Requirement | str) -> str:
    """The project's name as a lock spells it."""
    if isinstance(requirement, str):
        requirement = Requirement(requirement)
    return canonicalize_name(requirement.name)


def asked_names(spec: EnvironmentSpec) -> set[str]:
    """The packages that the user named, with `--with` or in the project's requirements."""
    return {name_of(line) for line in (*spec.forced, *spec.loose)}


def applies(requirement: Requirement, python: str, extra: str = "") -> bool:
    """Whether the requirement's marker, if it has one, holds on the newest patch of this Python."""
    if not requirement.marker:
        return True
    environment = {"python_version": python, "python_full_version": f"{python}.99", "extra": extra}
    return requirement.marker.evaluate(environment)


def is_exact(requirement: Requirement) -> bool:
    """Whether it pins one release, as `==1.2.3` does and `==1.2.*` does not."""
    return any(clause.operator in ("==", "===") and "*" not in clause.version for clause in requirement.specifier)


def unpinned(requirement: Requirement) -> str:
    """The same package with the same extras, at any version."""
    bare = Requirement(str(requirement))
    bare.specifier = SpecifierSet()
    return str(bare)


def broken_constraints(spec: EnvironmentSpec, packages: Iterable[Archive], python: str) -> list[str]:
    """The constraints that these packages do not meet. A version that `--with` gives overrides any constraint."""
    overridden = {name_of(each) for each in map(Requirement, spec.forced) if each.specifier or each.url}
    versions = {package.name: package.version for package in packages if package.name not in overridden}
    broken = []
    for line in spec.constraints:
        constraint = Requirement(line)
        version = versions.get(name_of(constraint))
        if version is None or not applies(constraint, python):
            continue
        if constraint.url or not constraint.specifier.contains(version, prereleases=True):
            broken.append(line)
    return broken
