"""For `reduce`: has Linux refuse this process, and all that it starts, any write outside the cell's own folders.

It uses Landlock, which Linux has from 5.13 and which needs no privilege.
"""

import ctypes
import glob
import os
import struct
from typing import Iterable

CREATE_RULESET = 444
ADD_RULE = 445
RESTRICT_SELF = 446
ASK_FOR_THE_VERSION = 1
PATH_BENEATH = 1
PR_SET_NO_NEW_PRIVS = 38
O_PATH = 0o10000000
"""A Python that was built for an old glibc lacks this name."""

WRITE_FILE = 1 << 1
MAKE_OR_REMOVE = 0b1_1111_1111 << 4
MOVE_BETWEEN_FOLDERS = 1 << 13
TRUNCATE = 1 << 14
SIGNAL_SCOPE = 1 << 1
HARMLESS = ("/dev/null", "/dev/zero", "/dev/tty", "/dev/nvidia*", "/dev/dxg", "/dev/shm", "/proc/self")
"""multiprocessing keeps its locks in /dev/shm, and CUDA names its threads through /proc."""

_libc = ctypes.CDLL(None, use_errno=True)


def version() -> int:
    """It is below 1 if this kernel, or a container's filter, has no Landlock."""
    return int(_libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), ASK_FOR_THE_VERSION))


def confine(folders: Iterable[str]) -> None:
    available = version()
    if available < 1:
        return
    rights = WRITE_FILE | MAKE_OR_REMOVE
    if available >= 2:
        rights |= MOVE_BETWEEN_FOLDERS
    if available >= 3:
        rights |= TRUNCATE
    handled = struct.pack("Q", rights)
    if available >= 6:
        handled = struct.pack("QQQ", rights, 0, SIGNAL_SCOPE)
    ruleset = _checked(_libc.syscall(CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    for path in (*folders, *(path for pattern in HARMLESS for path in glob.glob(pattern))):
        _allow(ruleset, path, rights)
    _checked(_libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    _checked(_libc.syscall(RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    if not os.path.isdir(path):
        rights &= WRITE_FILE | TRUNCATE
    descriptor = os.open(path, O_PATH)
    _checked(_libc.syscall(ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0))
    os.close(descriptor)


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, "tfmatrix cannot confine this cell: %s" % os.strerror(number))
    return result
