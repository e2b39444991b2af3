"""The parent of one local cell. It runs as a script, with the standard library only.

It adopts whatever the cell orphans, and ends it all when the script exits or when standard input closes. That pipe
closes even if the runner is killed. Where the kernel allows, it also gives the cell its own mounts and network.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import struct
import sys
from typing import Any

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SLAVE = 1, 32, 4096, 16384, 1 << 19
PR_SET_CHILD_SUBREAPER, PR_SET_PTRACER = 36, 0x59616D61
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
NOT_STARTED = "tfmatrix: cannot start the cell: "

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, what: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), what)


def mount(source: str | None, target: str, flags: int) -> None:
    checked(libc.mount(source and os.fsencode(source), os.fsencode(target), None, ctypes.c_ulong(flags), None), target)


def isolate(binds: list[tuple[str, str, bool]], network: bool) -> None:
    user, group = os.getuid(), os.getgid()
    flags = CLONE_NEWNS | (0 if network else CLONE_NEWNET)
    if libc.unshare(flags):
        checked(libc.unshare(flags | CLONE_NEWUSER), "unshare")
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            with open(f"/proc/self/{name}", "w") as stream:
                stream.write(text)
    mount(None, "/", MS_REC | MS_SLAVE)
    for source, target, writable in binds:
        mount(source, target, MS_BIND | MS_REC)
        if not writable:
            # A user namespace may not drop these flags, and they have the same values in both calls.
            kept = os.statvfs(target).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
            mount(None, target, MS_REMOUNT | MS_BIND | MS_RDONLY | kept)
    if not network:
        with socket.socket() as probe:
            fcntl.ioctl(probe, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))


def become(job: dict[str, Any]) -> None:
    try:
        if job["binds"] or not job["network"]:
            isolate(job["binds"], job["network"])
        libc.prctl(PR_SET_PTRACER, ctypes.c_ulong(job["runner"]), 0, 0, 0)  # lets the runner's py-spy in, under Yama
        os.setsid()
        os.chdir(job["cwd"])
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for number in signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(job["command"][0], job["command"], job["variables"])
    except OSError as error:
        print(f"{NOT_STARTED}{error}", flush=True)
        os._exit(126)


def children(parent: int) -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stream:
            if int(stream.read().rpartition(b")")[2].split()[1]) == parent:
                found.append(int(name))
    return found


def end_everything() -> None:
    """Each child that dies hands its own children over, so repeat until there are none."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for pid in children(os.getpid()):
                    os.kill(pid, signal.SIGKILL)
                os.waitpid(-1, 0)


def beside(supervisor: int, command: list[str]) -> None:
    """Run a command in a cell's namespaces. From outside them, py-spy gives no native stacks before Python 3.11."""
    for pid in children(supervisor)[:1]:
        for kind in "user", "mnt":
            with contextlib.suppress(OSError):
                libc.setns(os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY), 0)  # refused, harmlessly, for one it is in
    os.execvp(command[0], command)


def main() -> int:
    if len(sys.argv) > 1:
        beside(int(sys.argv[1]), sys.argv[2:])
    job = json.loads(sys.stdin.readline())
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    if (script := os.fork()) == 0:
        become(job)
    try:
        while 0 not in select.select([0, woken], [], [])[0]:
            os.read(woken, 4096)
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == script:
                    code = os.waitstatus_to_exitcode(ended[1])
                    return code if code >= 0 else 128 - code
        return 128 + signal.SIGKILL
    finally:
        end_everything()


if __name__ == "__main__":
    sys.exit(main())
