"""An environment's exact contents."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Archive:
    name: str
    version: str
    filename: str
    url: str
    sha256: str
    size: int = 0

    @property
    def is_source(self) -> bool:
        """True for a source archive, from which a wheel is built here."""
        return not self.filename.endswith((".whl", ".conda", ".tar.bz2"))


@dataclass(frozen=True)
class CondaPackage(Archive):
    build: str = ""
    subdir: str = "linux-64"


@dataclass(frozen=True)
class Lock:
    tensorflow: str
    distribution: str
    python: str
    as_of: str
    interpreter: tuple[CondaPackage, ...]
    packages: tuple[Archive, ...]
    cuda: str = ""
    cudnn: str = ""
    cuda_packages: tuple[CondaPackage, ...] = ()
    cuda_from: str = ""
    notes: tuple[str, ...] = ()

    @property
    def archives(self) -> tuple[Archive, ...]:
        return (*self.interpreter, *self.cuda_packages, *self.packages)

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.packages}
