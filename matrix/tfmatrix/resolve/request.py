"""What one resolution is asked for."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    requirements: tuple[str, ...]
    date: datetime.date | None
    later: Mapping[str, datetime.date] = field(default_factory=dict)
    """Packages that may be newer than `date`, and how new."""
    overrides: tuple[str, ...] = ()
    """Requirements that replace whatever any package asks of the same name."""
    excludes: tuple[str, ...] = ()
    prefer: Mapping[str, str] = field(default_factory=dict)
    """Versions to keep unless something needs them to move."""
