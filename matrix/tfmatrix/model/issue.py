"""What was taken from the text of an issue."""

from dataclasses import dataclass, field
from enum import StrEnum


@dataclass(frozen=True)
class ReportedError:
    name: str
    """An exception's class without its module, or a signal such as `SIGSEGV`."""
    message: str = ""
    """All that follows the class's name, or the failed check that came before the signal."""
    is_crash: bool = False


@dataclass(frozen=True)
class ReportedVersions:
    """As the text has them, so they need not exist."""

    tensorflow: tuple[str, ...] = ()
    keras: tuple[str, ...] = ()
    python: str = ""
    backend: str = ""
    """Keras' backend."""


@dataclass(frozen=True)
class Issue:
    scripts: dict[str, str] = field(default_factory=dict)
    """The code of each scenario, by its name."""
    versions: ReportedVersions = ReportedVersions()
    errors: tuple[ReportedError, ...] = ()
    account: tuple[str, ...] = ()
    """Sentences that say what was taken from where, and what was changed or left out."""


class Sighting(StrEnum):
    """What became of the reported error in one cell."""

    APPEARED = "appeared"
    PRINTED = "printed"
    SIMILAR = "similar"
    OTHER = "other"
    ABSENT = "absent"
    UNKNOWN = "unknown"
