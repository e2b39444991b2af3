"""The probe's way to the library that a GPU cell preloads, which counts its kernels. Elsewhere these do nothing."""

from typing import Any

_counter: Any = None


def attach() -> bool:
    """Whether this process has the library."""
    global _counter
    import ctypes

    loaded = ctypes.PyDLL(None)
    if hasattr(loaded, "tfmatrix_kernels"):
        loaded.tfmatrix_kernels.restype = ctypes.c_ulong
        _counter = loaded
    return _counter is not None


def count() -> int:
    """The kernels that this process has launched."""
    if not _counter:
        return 0
    return int(_counter.tfmatrix_kernels())


def is_waiting() -> bool:
    """Whether the process is waiting for the card, or has been since the last call."""
    if not _counter:
        return False
    return bool(_counter.tfmatrix_is_waiting())


class Uncounted:
    """A context for the probe's own work, whose kernels are no evidence."""

    def __enter__(self) -> None:
        if _counter:
            _counter.tfmatrix_pause(1)

    def __exit__(self, *details: Any) -> None:
        if _counter:
            _counter.tfmatrix_pause(-1)
