"""The failures after which locking may still succeed, with looser pins or on another Python."""


class Unresolved(Exception):
    """No set of packages satisfies the requirements."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class PinRefused(Unresolved):
    """A requirement cannot hold, and the user asked for no loosening."""
