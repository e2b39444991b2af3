"""What `tfmatrix doctor` says of the local backend."""

import ctypes
import os
import subprocess
import sys

from tfmatrix.backends.host_checks import HostCheck
from tfmatrix.backends.local_process import can_make_namespaces
from tfmatrix.backends.spy import py_spy
from tfmatrix.runtime.context import Context

TRACEABLE = """
import ctypes
PR_SET_PTRACER = 0x59616D61
ctypes.CDLL(None).prctl(PR_SET_PTRACER, {tracer}, 0, 0, 0)
print(flush=True)
input()
"""


def can_confine_writes() -> bool:
    """Whether the kernel has Landlock, with which the probe keeps a cell's writes in its own folders."""
    create_ruleset = 444
    ask_for_the_version = 1
    return bool(ctypes.CDLL(None).syscall(create_ruleset, None, ctypes.c_size_t(0), ask_for_the_version) > 0)


def examine(context: Context) -> list[HostCheck]:
    checks = []
    if context.cache.is_writable():  # Trying a namespace takes a folder in the cache.
        checks.append(_namespaces(context))
    checks.append(_ptrace())
    return checks


def _namespaces(context: Context) -> HostCheck:
    if can_make_namespaces(context):
        return HostCheck("namespaces", "ok", "The local backend can mount data read-only and cut the network.")
    fix = "Use the Docker backend, or allow unprivileged user namespaces."
    return HostCheck("namespaces", "warning", "The local backend cannot mount read-only or cut the network.", fix)


def _ptrace() -> HostCheck:
    if _can_read_stacks():
        return HostCheck("ptrace", "ok", "py-spy can read a hung cell's native stacks.")
    fix = "Set kernel.yama.ptrace_scope to 1 or 0; inside a container, add the SYS_PTRACE capability."
    return HostCheck("ptrace", "warning", "py-spy cannot read processes, so local hangs show only Python stacks.", fix)


def _can_read_stacks() -> bool:
    """py-spy is tried on a real process that allows it in the way that a cell does."""
    command = [sys.executable, "-c", TRACEABLE.format(tracer=os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as target:
        assert target.stdout
        try:
            target.stdout.readline()
            dump = subprocess.run([py_spy(), "dump", "--pid", str(target.pid)], capture_output=True)
        except OSError:
            return False
    return dump.returncode == 0
