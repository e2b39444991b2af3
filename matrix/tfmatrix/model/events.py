"""What the stages tell whoever is watching. Only the command line prints them."""

from dataclasses import dataclass

from tfmatrix.model.grid import Result


@dataclass(frozen=True)
class Notice:
    """A sentence for the user, which is no verdict."""

    text: str


@dataclass(frozen=True)
class Activity:
    """The state of some work in progress."""

    key: int
    """It is the same in every event about one piece of work."""
    text: str
    detail: str = ""
    done: int = 0
    total: int = 0
    announce: bool = True
    ended: bool = False


@dataclass(frozen=True)
class Finished:
    """A cell has its verdict. It is told again if further attempts or a comparison may have changed that."""

    result: Result


Event = Notice | Activity | Finished
