"""What a file of `build --export` holds."""

from dataclasses import dataclass

from tfmatrix.model.lock import Lock
from tfmatrix.model.plan import EnvironmentSpec


@dataclass(frozen=True)
class ShippedEnvironment:
    axes: dict[str, str]
    spec: EnvironmentSpec
    lock: Lock


@dataclass(frozen=True)
class Shipment:
    environments: tuple[ShippedEnvironment, ...]
    base_image: str | None = None
    system_packages: tuple[str, ...] = ()
