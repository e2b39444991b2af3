"""Runs a command inside a running container, for which Apptainer has no command of its own.

It runs as a script, with the standard library only: `joiner.py PID... -- COMMAND...`. One of those processes is the
container's first. The command comes from the image, so it gets no more than the cell has, but for the right to read it.
"""

import contextlib
import ctypes
import os
import struct
import sys

NAMESPACES = ("user", "ipc", "uts", "net", "pid", "mnt")
"""The user namespace comes first, since it gives the right to join the others."""
CAP_SYS_PTRACE = 19
MOST_CAPABILITIES = 64
CAPABILITIES_VERSION = 0x20080522
PR_CAPBSET_DROP = 24
PR_SET_NO_NEW_PRIVS = 38
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def numbers_of(pid: str) -> list[str]:
    """A process's ids, from the outermost namespace to its own."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/status") as status:
        for line in status:
            if line.startswith("NSpid:"):
                return line.split()[1:]
    return []


def first_of_the_container(pids: list[str]) -> str:
    own_depth = len(numbers_of("self"))
    for pid in pids:
        if numbers_of(pid)[own_depth:] == ["1"]:
            return pid
    raise OSError("The container has ended.")


def join(pid: str) -> None:
    differing = []
    for kind in NAMESPACES:
        theirs = f"/proc/{pid}/ns/{kind}"
        if not os.path.samefile(theirs, f"/proc/self/ns/{kind}"):
            differing.append(os.open(theirs, os.O_RDONLY))
    for namespace in differing:
        checked(libc.setns(namespace, 0))


def keep_only_ptrace() -> None:
    for capability in range(MOST_CAPABILITIES):
        if capability != CAP_SYS_PTRACE:
            libc.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)  # Linux refuses the numbers that it does not have.
    only = 1 << CAP_SYS_PTRACE
    header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITIES_VERSION, 0))
    checked(libc.capset(header, struct.pack("6I", only, only, only, 0, 0, 0)))
    checked(libc.prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_SYS_PTRACE, 0, 0))
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))


def main(arguments: list[str]) -> None:
    end_of_pids = arguments.index("--")
    command = arguments[end_of_pids + 1 :]
    pid = first_of_the_container(arguments[:end_of_pids])
    search_path = {"PATH": os.defpath + ":/usr/local/bin"}
    join(pid)
    keep_only_ptrace()
    child = os.posix_spawnp(command[0], command, search_path)  # Only a new process is in the joined pid namespace.
    os.waitpid(child, 0)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except OSError as error:
        sys.exit(f"Error: {error}")
