"""`reads.json`: what an attempt used of its script's folder, besides the scripts. A bundle packs these files."""

from dataclasses import dataclass, field

CREDENTIALS = "credentials"
IGNORED = "ignored"
LARGE = "large"
OUTSIDE = "outside"
GONE = "gone"
BATCH = "batch"
BATCH_SUFFIX = ".batch.npy"
"""`reduce` gives it to the files that hold a user's real values."""


@dataclass(frozen=True)
class Repository:
    commit: str
    address: str = ""
    """Without credentials. It is empty if the repository has no remote."""
    dirty: bool = False


@dataclass(frozen=True)
class KeptFile:
    sha256: str
    """The name under which the run keeps the version that was read."""
    executable: bool = False


@dataclass(frozen=True)
class Reads:
    """Paths are relative to the scenario's folder."""

    kept: dict[str, KeptFile] = field(default_factory=dict)
    not_kept: dict[str, str] = field(default_factory=dict)
    """The reason for each, which is one of this module's constants."""
    folders: tuple[str, ...] = ()
    """Those in which a file was made, and which must therefore exist."""
    complete: bool = True
    """False if the file system does not show which files are read."""
    repository: Repository | None = None
