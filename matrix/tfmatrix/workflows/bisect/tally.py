"""What the attempts at one version have shown."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Untestable:
    reason: str = ""
    other_failure: str = ""
    """The signature of a different failure, if that is why."""


Seen = bool | Untestable
"""What one attempt showed. True is the failure that is being followed, and False is a pass."""


@dataclass
class Tally:
    passes: int = 0
    failures: int = 0
    untestable: Untestable | None = None
    wasted: int = field(default=0, compare=False)
    """The attempts that showed neither a pass nor the failure."""

    @property
    def tries(self) -> int:
        """Every attempt, whatever it showed. A search that waits for this to grow always ends."""
        return self.attempts + self.wasted

    @property
    def attempts(self) -> int:
        return self.passes + self.failures

    @property
    def other_failure(self) -> str:
        """The signature of the different failure that makes this version untestable, or nothing."""
        if self.untestable is None:
            return ""
        return self.untestable.other_failure

    def add(self, seen: Seen) -> None:
        """A version that has shown the failure is bad, whatever else went wrong with it before or after."""
        if isinstance(seen, Untestable):
            self.wasted += 1
            if not self.failures:
                self.untestable = seen
        elif seen:
            self.failures += 1
            self.untestable = None
        else:
            self.passes += 1
