"""Reading the stacks that faulthandler and py-spy print."""

import re
from pathlib import Path

from tfmatrix.util.files import is_plain_file

FILE_PREFIX = "stacks-"
"""The probe has each process's faulthandler write to a file with this name and the pid."""
MOST_BYTES = 2**20
FATAL_ERROR = re.compile(r"Fatal Python error: (.*)")
THREAD_TITLE = re.compile(r"^(?:Current thread|Thread) 0x.*\n", re.M)
FRAME = re.compile(
    r'File "(?P<handler_file>[^"]+)", line (?P<handler_line>\d+)|\((?P<spy_file>[^()]+):(?P<spy_line>\d+)\)$', re.M
)
SPY_THREAD_TITLE = "\nThread "


def fault_text(out: Path, pid: int | None) -> str:
    """What faulthandler wrote in one process."""
    path = out / f"{FILE_PREFIX}{pid}"
    if not is_plain_file(path):
        return ""
    return path.read_bytes()[-MOST_BYTES:].decode(errors="replace")


def crashed_children(out: Path, main_pid: int | None) -> tuple[tuple[int, str], ...]:
    """The pid of each other process that a signal killed, with the reason."""
    crashes = []
    for pid in _pids_with_a_file(out):
        if pid == main_pid:
            continue
        fatal_error = FATAL_ERROR.match(fault_text(out, pid))
        if fatal_error:
            crashes.append((pid, fatal_error[1]))
    return tuple(crashes)


def _pids_with_a_file(out: Path) -> list[int]:
    pids = []
    for path in out.glob(f"{FILE_PREFIX}*"):
        number = path.name.removeprefix(FILE_PREFIX)
        if number.isdecimal():
            pids.append(int(number))
    return sorted(pids)


def main_thread(fault_dump: str) -> str:
    """faulthandler lists the oldest thread last."""
    python_stacks, _, _ = fault_dump.partition("\nCurrent thread's C stack")
    threads = THREAD_TITLE.split(python_stacks)[1:]
    if not threads:
        return ""
    return threads[-1]


def spied_threads(spy_dump: str) -> list[str]:
    """Each begins with the thread's id. There are none if py-spy was not let in."""
    return spy_dump.split(SPY_THREAD_TITLE)[1:]


def own_line(stack: str, work: str) -> str:
    """The innermost frame of the user's, in faulthandler's form or py-spy's. `work` is the working folder."""
    for frame in FRAME.finditer(stack):
        file, line = _file_and_line(frame)
        if file.startswith(f"{work}/"):
            name = file.removeprefix(f"{work}/")
            return f"{name}:{line}"
        if file.startswith("<cell "):
            return f"{file.strip('<>')}, line {line}"
    return ""


def _file_and_line(frame: re.Match[str]) -> tuple[str, str]:
    if frame["spy_file"]:
        return frame["spy_file"], frame["spy_line"]
    # faulthandler writes ASCII, with escapes for all else.
    file = frame["handler_file"].encode().decode("unicode_escape", "replace")
    return file, frame["handler_line"]
