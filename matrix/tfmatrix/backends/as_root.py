"""Runs a command as the root of a user namespace, for a user who has no other ids. It is a script.

Installers give files to other users and make devices, which Linux refuses there. A seccomp filter answers such calls
with success and does nothing, so every file stays the calling user's. The calls are numbered as on x86-64.
"""

import ctypes
import os
import struct
import sys

COMMAND = (sys.executable, "-I", "-S", __file__)

CLONE_NEWNS = 0x20000
CLONE_NEWUSER = 0x10000000
PR_SET_SECCOMP = 22
SECCOMP_MODE_FILTER = 2
PRETENDED = {
    "chown": 92,
    "fchown": 93,
    "lchown": 94,
    "fchownat": 260,
    "mknod": 133,
    "mknodat": 259,
    "setgroups": 116,
}

LOAD_WORD = 0x20
JUMP_IF_EQUAL = 0x15
RETURN = 0x06
OFFSET_OF_THE_CALLS_NUMBER = 0
ALLOW = 0x7FFF0000
ANSWER_WITH_SUCCESS = 0x00050000
INSTRUCTION = struct.Struct("HBBI")
"""Its code, how many to skip if true and if false, and its value."""


def libc() -> ctypes.CDLL:
    """The runner imports this module too, on any system."""
    return ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> None:
    if result:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))


def become_root() -> None:
    settings = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    checked(libc().unshare(CLONE_NEWUSER | CLONE_NEWNS))
    for name, text in settings.items():
        with open(f"/proc/self/{name}", "w") as stream:
            stream.write(text)


def pretend() -> None:
    program = [INSTRUCTION.pack(LOAD_WORD, 0, 0, OFFSET_OF_THE_CALLS_NUMBER)]
    for number in PRETENDED.values():
        program.append(INSTRUCTION.pack(JUMP_IF_EQUAL, 0, 1, number))
        program.append(INSTRUCTION.pack(RETURN, 0, 0, ANSWER_WITH_SUCCESS))
    program.append(INSTRUCTION.pack(RETURN, 0, 0, ALLOW))
    instructions = ctypes.create_string_buffer(b"".join(program))
    description = struct.pack("HP", len(program), ctypes.addressof(instructions))
    checked(libc().prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, description, 0, 0))


def main(command: list[str]) -> None:
    try:
        become_root()
        pretend()
    except OSError as error:
        sys.exit(f"That needs root, or a host that lets users make namespaces ({error.strerror}).")
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
