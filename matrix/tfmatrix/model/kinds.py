"""The kinds of verdict. This table is the one place that lists them.

A new fault is one line of the table, and the module in `judge/rules/` that the line names.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Status = Literal["pass", "fail", "flaky", "error", "skip", "planned"]


@dataclass(frozen=True)
class Traits:
    status: Status
    verb: str = "fails"
    """What a sentence about a grid says that the scenario does."""
    is_silent: bool = False
    """It raises no error, so `--allow` can make it a note."""
    is_note: bool = False
    """It is only a note, unless `--fail-on` or the scenario names it."""
    is_certain: bool = False
    """It is a plain fact and no reading of a trend, so it is reported ahead of what the other rules find."""
    rule: str = ""
    """The module in `judge/rules/` that finds it. There is none if it comes from an ending or from a comparison."""


def _loud(verb: str, rule: str = "") -> Traits:
    return Traits("fail", verb, rule=rule)


def _silent(verb: str, rule: str = "", is_certain: bool = False) -> Traits:
    return Traits("fail", verb, is_silent=True, is_certain=is_certain, rule=rule)


def _note(verb: str, rule: str = "") -> Traits:
    return Traits("fail", verb, is_silent=True, is_note=True, rule=rule)


_ERROR = Traits("error")
_SKIP = Traits("skip")


class Kind(StrEnum):
    """Each is equal to its word, which is what files and JSON hold."""

    traits: Traits

    def __new__(cls, word: str, traits: Traits = _ERROR) -> "Kind":
        member = str.__new__(cls, word)
        member._value_ = word
        member.traits = traits
        return member

    def __repr__(self) -> str:
        return repr(self.value)

    HANG = "hang", _loud("hangs")
    TIMEOUT = "timeout", _loud("runs out of time")
    CRASH = "crash", _loud("crashes")
    EXCEPTION = "exception", _loud("raises an exception")
    EXIT = "exit", _loud("exits with an error")
    OOM = "oom", _loud("runs out of memory")
    NAN = "nan", _silent("gives NaN", rule="nan", is_certain=True)
    DIVERGED = "diverged", _silent("diverges", rule="diverged")
    UNTRAINED = "untrained", _silent("returns without training", rule="untrained")
    MISMATCH = "mismatch", _silent("is wrong", rule="mismatch", is_certain=True)
    STARVED = "starved", _note("waits for input", rule="starved")
    LEAK = "leak", _note("leaks memory", rule="leak")
    SLOW = "slow", _note("is slow")
    FLAT = "flat", _note("learns nothing", rule="flat")
    OUTPUT = "output", _loud("prints forbidden text", rule="output")

    LOCK = "lock", _ERROR
    BUILD = "build", _ERROR
    IMPORT = "import", _ERROR
    MISSING_MODULE = "missing-module", _ERROR
    GPU_UNUSED = "gpu-unused", _ERROR
    HOST = "host", _ERROR
    NOT_RUN = "not-run", _ERROR
    NOT_CHECKED = "not-checked", _ERROR

    INCOMPATIBLE = "incompatible", _SKIP
    NO_GPU = "no-gpu", _SKIP
    DECLINED = "declined", _SKIP


FAILURE_KINDS = tuple(kind for kind in Kind if kind.traits.status == "fail")
SILENT_KINDS = tuple(kind for kind in Kind if kind.traits.is_silent)
NOTE_KINDS = tuple(kind for kind in Kind if kind.traits.is_note)
