"""The parent of one local cell. It runs as a script, with the standard library only.

It ends the cell when the script exits or when standard input closes. That pipe closes even if the runner is killed.
Where the kernel allows, it also gives the cell its own mounts and network.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import signal
import socket
import struct
import sys
from typing import Any

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SLAVE = 1, 32, 4096, 16384, 1 << 19
PR_SET_PTRACER = 0x59616D61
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
        os.chdir(job["cwd"])
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for number in signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(job["command"][0], job["command"], job["variables"])
    except OSError as error:
        print(f"{NOT_STARTED}{error}", flush=True)
        os._exit(126)


def beside(scripts: list[int], command: list[str]) -> None:
    """Run a command in a cell's namespaces. From outside them, py-spy gives no native stacks before Python 3.11."""
    for pid in scripts[:1]:
        for kind in "user", "mnt":
            with contextlib.suppress(OSError):
                libc.setns(os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY), 0)  # refused, harmlessly, for one it is in
    os.execvp(command[0], command)


if __name__ == "__main__":
    sys.path.append(os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "probe"))
    import tfmatrix_keeper

    if len(sys.argv) > 1:
        beside(tfmatrix_keeper.children(int(sys.argv[1])), sys.argv[2:])
    given = json.loads(sys.stdin.readline())
    tfmatrix_keeper.fork_kept(0)
    become(given)
