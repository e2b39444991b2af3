"""The parent of one cell's script. It adopts whatever the cell orphans, and ends it all.

The local backend's supervisor and a warm start both use it, so it is written for Python 3.6 and imports little.
"""

import ctypes
import os
import select
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36
libc = ctypes.CDLL(None, use_errno=True)


def fork_kept(control: int) -> None:
    """Returns in a new process. This one exits with that one's status, or when `control` closes, leaving nothing."""
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    script = os.fork()
    if script == 0:
        os.setsid()
        try:
            with open("/proc/self/oom_score_adj", "w") as stream:
                stream.write("1000")  # when memory runs out, the kernel takes a cell and not the runner
        except OSError:
            pass
        return
    code = 128 + signal.SIGKILL
    try:
        code = _wait(script, control)
    finally:
        _end_everything()
        try:
            os.write(control, b"%d\n" % code)
        finally:
            os._exit(code)


def _wait(script: int, control: int) -> int:
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == script:
            return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)
        if not pid:
            if control in select.select([control, woken], [], [])[0]:
                return 128 + signal.SIGKILL
            os.read(woken, 4096)


def children(parent: int) -> "list[int]":
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        try:
            with open("/proc/%s/stat" % name, "rb") as stream:
                if int(stream.read().rpartition(b")")[2].split()[1]) == parent:
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _end_everything() -> None:
    """Each child that dies hands its own children over, so repeat until there are none."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in children(os.getpid()):
                    os.kill(pid, signal.SIGKILL)
                os.waitpid(-1, 0)
    except ChildProcessError:
        return
