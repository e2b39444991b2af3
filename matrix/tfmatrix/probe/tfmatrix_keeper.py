"""The parent of one cell's script. It adopts whatever the cell orphans, and ends it all.

The local backend's supervisor and a warm start both use it, so it is written for Python 3.6 and imports little.
"""

import ctypes
import os
import select
import signal
import sys

PR_SET_CHILD_SUBREAPER = 36
KILLED = 128 + signal.SIGKILL
libc = ctypes.CDLL(None, use_errno=True)


def fork_kept(control: int) -> None:
    """Returns in a new process. This one exits with that one's status, or when `control` closes, leaving nothing."""
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    script = os.fork()
    if script == 0:
        os.setsid()
        _be_killed_first()
        return
    code = KILLED
    try:
        code = _wait(script, control)
    finally:
        _end_everything()
        try:
            os.write(control, b"%d\n" % code)
        finally:
            os._exit(code)


def _be_killed_first() -> None:
    """When memory runs out, the kernel should take a cell and not the runner."""
    try:
        with open("/proc/self/oom_score_adj", "w") as stream:
            stream.write("1000")
    except OSError:
        pass


def _wait(script: int, control: int) -> int:
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == script:
            return _exit_code(status)
        if pid:  # An orphan has ended, and others may have too.
            continue
        readable, _, _ = select.select([control, woken], [], [])
        if control in readable:
            return KILLED
        os.read(woken, 4096)


def _exit_code(status: int) -> int:
    if os.WIFEXITED(status):
        return os.WEXITSTATUS(status)
    return 128 + os.WTERMSIG(status)


def children(parent: int) -> "list[int]":
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        try:
            if _parent_of(name) == parent:
                found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _parent_of(pid: str) -> int:
    with open("/proc/%s/stat" % pid, "rb") as stream:
        stat = stream.read()
    fields_after_the_name = stat.rpartition(b")")[2].split()
    return int(fields_after_the_name[1])


def _end_everything() -> None:
    """Each child that dies hands its own children over, so repeat until there are none."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        while True:
            ended, _ = os.waitpid(-1, os.WNOHANG)
            if not ended:
                for pid in children(os.getpid()):
                    os.kill(pid, signal.SIGKILL)
                os.waitpid(-1, 0)
    except ChildProcessError:
        return
