"""What the stages tell whoever is watching. Only the command line prints them."""

from dataclasses import dataclass

from tfmatrix.model.grid import Result


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Activity:
    key: int
    text: str
    detail: str = ""
    done: int = 0
    total: int = 0
    announce: bool = True
    ended: bool = False


@dataclass(frozen=True)
class Finished:
    result: Result


Event = Notice | Activity | Finished
