"""The parent of one local cell. It runs as a script, with the standard library only.

It ends the cell when the script exits or when standard input closes. That pipe closes even if the runner is killed.
Where the kernel allows, it also gives the cell its own mounts and network, and a limit on its processes.

Without arguments, it reads a job from the first line of its standard input. With another supervisor's pid and a
command, it runs that command beside the other's cell.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import resource
import signal
import socket
import struct
import sys
from typing import Any

CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
MS_RDONLY = 1
MS_REMOUNT = 32
MS_BIND = 4096
MS_REC = 16384
MS_SLAVE = 1 << 19
PR_SET_PTRACER = 0x59616D61
SIOCSIFFLAGS = 0x8914
IFF_UP = 1

STANDARD_INPUT = 0
TIDY_SECONDS = 30

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, what: str) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), what)


def mount(source: bytes | None, target: str, flags: int) -> None:
    checked(libc.mount(source, os.fsencode(target), None, ctypes.c_ulong(flags), None), target)


def unshare(flags: int) -> None:
    """Make namespaces. A user who may not do so first makes a user namespace, and keeps the same ids in it."""
    user = os.getuid()
    group = os.getgid()
    if libc.unshare(flags) == 0:
        return
    checked(libc.unshare(flags | CLONE_NEWUSER), "unshare")
    settings = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in settings.items():
        with open(f"/proc/self/{name}", "w") as stream:
            stream.write(text)


def bind(source: str, target: str, writable: bool) -> None:
    mount(os.fsencode(source), target, MS_BIND | MS_REC)
    if not writable:
        # A user namespace may not drop these flags, and they have the same values in both calls.
        kept = os.statvfs(target).f_flag & (os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC)
        mount(None, target, MS_REMOUNT | MS_BIND | MS_RDONLY | kept)


def bring_loopback_up() -> None:
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sh22x", b"lo", IFF_UP))


def isolate(binds: list[tuple[str, str, bool]], network: bool) -> None:
    flags = CLONE_NEWNS
    if not network:
        flags |= CLONE_NEWNET
    unshare(flags)
    mount(None, "/", MS_REC | MS_SLAVE)  # The cell's mounts must not reach the host.
    for source, target, writable in binds:
        bind(source, target, writable)
    if not network:
        bring_loopback_up()


def join_group(group: str) -> None:
    with open(f"{group}/cgroup.procs", "w") as stream:
        stream.write(str(os.getpid()))


def limit_processes(ceiling: int) -> None:
    """This comes after the namespaces. In a user namespace, Linux then counts only the cell's own processes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NPROC)
    if soft == resource.RLIM_INFINITY or ceiling < soft:
        resource.setrlimit(resource.RLIMIT_NPROC, (ceiling, hard))


def become(job: dict[str, Any]) -> None:
    """Replace this process with the job's command."""
    command = job["command"]
    try:
        if job["group"]:
            join_group(job["group"])
        if job["binds"] or not job["network"]:
            isolate(job["binds"], job["network"])
        limit_processes(job["ceiling"])
        libc.prctl(PR_SET_PTRACER, ctypes.c_ulong(job["runner"]), 0, 0, 0)  # Yama then lets the runner's py-spy in.
        os.chdir(job["cwd"])
        os.dup2(os.open(os.devnull, os.O_RDONLY), STANDARD_INPUT)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(command[0], command, job["variables"])
    except OSError as error:
        print(f"{job['not_started']}{error}", flush=True)
        os._exit(126)


def tidy(job: dict[str, Any]) -> None:
    command = job["tidy"]
    if not command:
        return
    import subprocess  # Most cells need no tidying, and each would pay for the import.

    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(command, input=b"", capture_output=True, env=job["variables"], timeout=TIDY_SECONDS)


def join_namespaces(pid: int) -> None:
    """From outside a cell's namespaces, py-spy gives no native stacks before Python 3.11."""
    for kind in ("user", "mnt"):
        with contextlib.suppress(OSError):
            namespace = os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY)
            libc.setns(namespace, 0)  # This is refused, harmlessly, for a namespace that it is in already.


def main(arguments: list[str]) -> None:
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    sys.path.append(os.path.join(package, "probe"))
    import tfmatrix_keeper

    if arguments:
        supervisor, *command = arguments
        scripts = tfmatrix_keeper.children(int(supervisor))
        if scripts:
            join_namespaces(scripts[0])
        os.execvp(command[0], command)
    job = json.loads(sys.stdin.readline())
    tfmatrix_keeper.fork_kept(STANDARD_INPUT, lambda: tidy(job))
    become(job)


if __name__ == "__main__":
    main(sys.argv[1:])
