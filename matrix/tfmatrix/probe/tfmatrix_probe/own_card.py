"""Keeps a script that chooses a card by CUDA_VISIBLE_DEVICES on the one that its cell holds.

Only the value that CUDA reads is replaced. `os.environ` keeps what the script wrote, which it may parse later.
"""

import os
import re
from typing import Any

from tfmatrix_probe import events

NAME = "CUDA_VISIBLE_DEVICES"
NAMES_A_CARD = re.compile(r"""[\s"']*(\d|GPU-|MIG-)""")
"""CUDA stops reading at the first entry that names no card, so any other beginning hides them all."""
_putenv = os.putenv
_unsetenv = os.unsetenv


def register() -> None:
    _choose(os.environ.get(NAME))  # A parent may have given this process its own choice.
    for owner in os, os.environ:  # Before Python 3.9, `os.environ` has its own references to these.
        vars(owner).update(putenv=_put, unsetenv=_unset)


def _put(name: Any, value: Any) -> None:
    _putenv(name, value)
    if os.fsdecode(name) == NAME:
        _choose(os.fsdecode(value))


def _unset(name: Any) -> None:
    _unsetenv(name)
    if os.fsdecode(name) == NAME:
        _choose(None)


def _choose(asked: Any) -> None:
    held = events.job["card"]
    if asked == held:
        return
    if asked is not None and not NAMES_A_CARD.match(asked):
        events.emit("gpu", hidden_by=asked)
    elif held:
        _putenv(NAME, held)
    else:
        _unsetenv(NAME)  # A container has no card but its own.
