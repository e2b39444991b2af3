"""Rules about the packages beside TensorFlow that no package's metadata states. data/packages.toml has the names."""

import dataclasses
from collections.abc import Iterable, Sequence

from packaging.requirements import Requirement

from tfmatrix.model.lock import Archive
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve.requirements import asked_names, name_of
from tfmatrix.util import versions
from tfmatrix.util.resources import table


def is_tied(name: str) -> bool:
    """Whether the package works only with the TensorFlow minor of its own number."""
    return name in table("packages")["tied"]


def nightly_name(tied_name: str) -> str:
    return str(table("packages")["tied"][tied_name])


def newest_keras_for(tensorflow: str) -> str | None:
    """None for a TensorFlow that names its own Keras."""
    for tensorflows, keras in table("packages")["standalone_keras"].items():
        if versions.matches(tensorflows, tensorflow):
            return str(keras)
    return None


def other_tensorflows(spec: EnvironmentSpec) -> tuple[str, ...]:
    """The distributions that would install a second TensorFlow over the environment's own."""
    distributions = table("packages")["names"]["tensorflow"]
    return tuple(name for name in distributions if name != spec.distribution)


def with_suitable_build(spec: EnvironmentSpec, names: Iterable[str]) -> EnvironmentSpec:
    """Some packages link symbols that the -cpu wheels leave out, so beside them TensorFlow is the full build."""
    need_full_build = table("packages")["names"]["need_full_build"]
    if not any(name in need_full_build for name in names):
        return spec
    return dataclasses.replace(spec, distribution=spec.distribution.removesuffix("-cpu"))


def strays(spec: EnvironmentSpec, packages: Sequence[Archive]) -> list[str]:
    """Packages tied to TensorFlow's minor that something else brought in, at another minor."""
    asked = asked_names(spec)
    found = []
    for package in packages:
        if package.name in asked or not is_tied(package.name):
            continue
        if versions.minor(package.version) != versions.minor(spec.tensorflow):
            found.append(package.name)
    return found


def losing_rivals(spec: EnvironmentSpec, declared: Sequence[Requirement], packages: Sequence[Archive]) -> list[str]:
    """Of distributions that share an import name, keep the one given with --with, else TensorFlow's own."""
    requirements: list[Requirement | str] = [*spec.forced, *declared, *spec.loose]
    preferred = [name_of(requirement) for requirement in requirements]
    locked = {package.name for package in packages}

    def rank(name: str) -> int:
        if name in preferred:
            return preferred.index(name)
        return len(preferred)

    losers = []
    for rivals in table("packages")["names"]["rivals"]:
        present = [name for name in rivals if name in locked]
        present.sort(key=rank)
        losers += present[1:]
    return losers
