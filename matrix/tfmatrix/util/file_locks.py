"""Locks on files, which the kernel drops when their holder dies. `fcntl` is imported late, as Windows lacks it."""

import contextlib
import os

HOST_LOCKS = "/tmp"
"""Not TMPDIR or the cache: those differ between users, and the cards and images are the same."""


def open_host_lock(name: str) -> int:
    """A descriptor that every user of this host can lock."""
    path = f"{HOST_LOCKS}/tfmatrix-{name}.lock"
    with contextlib.suppress(FileExistsError):
        made = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(made, 0o444)
        os.close(made)
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)  # reading is enough for flock, and any user may


def try_lock(descriptor: int) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def share_lock(descriptor: int) -> None:
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_SH)
