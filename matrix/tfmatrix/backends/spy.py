"""Finding py-spy, with which every backend reads a hung cell's stacks."""

import functools
import os
import shutil
import sysconfig


@functools.cache
def py_spy() -> str:
    """The py-spy that was installed with tfmatrix, wherever its scripts went."""
    own_scripts = sysconfig.get_path("scripts")
    user_scripts = sysconfig.get_path("scripts", "posix_user")
    search_path = os.pathsep.join([own_scripts, user_scripts, *os.get_exec_path()])
    return shutil.which("py-spy", path=search_path) or "py-spy"
