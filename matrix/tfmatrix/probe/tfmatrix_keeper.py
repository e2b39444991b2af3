"""The parent of one cell's script. It adopts whatever the cell orphans, and ends it all.

The local backend's supervisor and a warm start both use it, so it is written for Python 3.6 and imports little.
"""

import contextlib
import ctypes
import os
import select
import signal

TYPE_CHECKING = False  # `typing` is slow to import.
if TYPE_CHECKING:
    from typing import Callable

PR_SET_CHILD_SUBREAPER = 36
KILLED = 128 + signal.SIGKILL
ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
libc = ctypes.CDLL(None, use_errno=True)


def fork_kept(control: int, tidy: "Callable[[], None]" = lambda: None) -> None:
    """Returns in a new process. This one exits with that one's status, or when `control` closes, leaving nothing.

    If a signal tells this one to end, it dies of that signal, which no status of the script's can be taken for.
    `tidy` is called before the cell's processes are killed, and again afterwards, for whatever they made meanwhile.
    """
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
        tidy()
        _end_everything(script)
        tidy()
        if code < 0:
            signal.signal(-code, signal.SIG_DFL)
            os.kill(os.getpid(), -code)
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
    """The script's status, or -N if signal N told this process to end."""
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    received = []
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: received.append(number))
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if received:
            return -received[0]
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


def _end_everything(script: int) -> None:
    """Each child that dies hands its own children over, so repeat until there are none."""
    signal.set_wakeup_fd(-1)
    _kill_group(script)
    try:
        while True:
            ended, _ = os.waitpid(-1, os.WNOHANG)
            if not ended:
                for pid in children(os.getpid()):
                    _kill_group(pid)
                    os.kill(pid, signal.SIGKILL)
                os.waitpid(-1, 0)
    except ChildProcessError:
        return


def _kill_group(leader: int) -> None:
    """A whole group dies at once, so that a script that forks without end cannot outrun this."""
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
