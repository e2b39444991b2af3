"""The error that ends cells without ending the run."""

import re

from tfmatrix.model.kinds import Kind

FULL_DISK = re.compile("no space left|disk quota exceeded", re.IGNORECASE)


class CellError(Exception):
    """A failure that says nothing about the scenario. It makes the cells that depend on it errors of `kind`.

    Whichever tool met it, a full disk is the host's.
    """

    def __init__(self, kind: Kind, message: str, log: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.log = log
        if kind in (Kind.LOCK, Kind.BUILD) and FULL_DISK.search(message + log):
            self.kind = Kind.HOST
            self.message = f"The disk is full. {message}"
