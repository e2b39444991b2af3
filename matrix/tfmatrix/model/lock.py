"""An environment's exact contents."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Archive:
    """One file of a lock: a wheel, a source archive or a conda package."""

    name: str
    version: str
    filename: str
    url: str
    sha256: str
    size: int = 0
    """In bytes, or 0 if the index does not say."""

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
    """The project that TensorFlow comes from, such as `tensorflow-cpu`."""
    python: str
    as_of: str
    """The day on which the packages were the newest that fit."""
    interpreter: tuple[CondaPackage, ...]
    """Python itself, and the libraries that it needs."""
    packages: tuple[Archive, ...]
    cuda: str = ""
    cudnn: str = ""
    cuda_packages: tuple[CondaPackage, ...] = ()
    """The older CUDA releases come from conda-forge. The newer ones are wheels, and are among `packages`."""
    cuda_from: str = ""
    """The folder or image from which CUDA is borrowed, if it is not installed from packages."""
    notes: tuple[str, ...] = ()

    @property
    def archives(self) -> tuple[Archive, ...]:
        return (*self.interpreter, *self.cuda_packages, *self.packages)

    @property
    def versions(self) -> dict[str, str]:
        return {package.name: package.version for package in self.packages}

    @property
    def has_python_2(self) -> bool:
        return self.python.startswith("2.")
