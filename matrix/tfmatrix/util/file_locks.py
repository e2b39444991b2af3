"""Locks on files, which the kernel drops when their holder dies. `fcntl` is imported late, as Windows lacks it."""

import contextlib
import os

HOST_LOCKS = "/tmp"
"""TMPDIR and the cache differ between users, who share the same cards and images, so neither would do."""


def open_host_lock(name: str) -> int:
    """A descriptor that every user of this host can lock."""
    path = f"{HOST_LOCKS}/tfmatrix-{name}.lock"
    with contextlib.suppress(FileExistsError):
        created = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(created, 0o444)
        os.close(created)
    # Reading is enough for flock, and any user may read the file.
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)


def try_lock(descriptor: int) -> bool:
    """Take the lock for this holder alone, unless another holds it."""
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def share_lock(descriptor: int) -> None:
    """Take the lock beside any others who share it, waiting for one who holds it alone."""
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_SH)
