"""Looking inside a stuck cell, before it is ended."""

import json
import re
import signal
import time
from pathlib import Path

from tfmatrix.backends.base import Process
from tfmatrix.model.observation import Stuck
from tfmatrix.util.files import is_plain_file

STACK_SIGNAL = getattr(signal, "SIGRTMIN", 34) + 9
MOST_PROCESSES = 12


def look_inside(process: Process, python: str, probe: str, out: Path, work: str, main_pid: int | None) -> Stuck:
    """py-spy gives Python and native frames from outside. faulthandler gives Python's where ptrace is forbidden."""
    census = [python, "-S", "-E", f"{probe}/census.py"]
    try:
        rows = json.loads(process.inspect([*census, str(process.pid)]).strip().rpartition("\n")[2])
    except ValueError:
        return Stuck()
    rows.sort(key=lambda row: row["pid"] != main_pid)
    shown = rows[:MOST_PROCESSES]
    dumps = {row["pid"]: _spy(process, row["pid"]) for row in shown}
    process.inspect([*census, "--signal", str(STACK_SIGNAL), *map(str, dumps)])
    time.sleep(0.3)
    sections, own_lines, in_tensorflow, main_stack = [], [], [], ""
    for row in shown:
        spied, handled = dumps[row["pid"]], fault_text(out, row["pid"])
        title = f"==== Process {row['pid']} ({row['cores']:.0%} of a core): {row['command']}"
        sections.append(f"{title}\n\n-- py-spy\n{spied.strip()}\n\n-- faulthandler\n{handled.strip() or '(nothing)'}")
        main = main_thread(handled) or next((b for b in spied.split("\nThread ")[1:] if "MainThread" in b), "")
        native = next((block for block in spied.split("\nThread ")[1:] if block.startswith(f"{row['pid']} ")), "")
        main_stack = main_stack or f"{main}\n{native}"
        own_lines.append(own_line(main, work))
        if row["pid"] != main_pid and re.search(r"/tensorflow(_core)?/", main.strip().partition("\n")[0]):
            in_tensorflow.append(row["pid"])
    if len(rows) > len(shown):
        sections.append(f"==== {len(rows) - len(shown)} more processes are not shown")
    return Stuck(
        cores=sum(row["cores"] for row in rows),
        children=max(0, len(rows) - 1),
        stacks="\n\n".join(sections) + "\n",
        main_stack=main_stack,
        has_native=any(".so" in dump for dump in dumps.values()),
        own_lines=tuple(own_lines),
        children_in_tensorflow=tuple(in_tensorflow),
    )


def _spy(process: Process, pid: int) -> str:
    command = [process.spy, "dump", "--full-filenames", "--pid", str(pid)]
    native = process.inspect([*command, "--native"])
    return native if "\nThread " in native else process.inspect(command)


def fault_text(out: Path, pid: int | None) -> str:
    path = out / f"stacks-{pid}"
    return path.read_bytes()[-(2**20) :].decode(errors="replace") if is_plain_file(path) else ""


def crashed_children(out: Path, main_pid: int | None) -> tuple[tuple[int, str], ...]:
    pids = sorted(int(path.name[7:]) for path in out.glob("stacks-*") if path.name[7:].isdecimal())
    matches = ((pid, re.match(r"Fatal Python error: (.*)", fault_text(out, pid))) for pid in pids if pid != main_pid)
    return tuple((pid, match[1]) for pid, match in matches if match)


def main_thread(dump: str) -> str:
    """faulthandler lists the oldest thread last."""
    threads = re.split(
        r"^(?:Current thread|Thread) 0x.*\n", dump.partition("\nCurrent thread's C stack")[0], flags=re.M
    )
    return threads[-1] if len(threads) > 1 else ""


def own_line(stack: str, work: str) -> str:
    """The innermost frame of the user's, in faulthandler's form or py-spy's."""
    for match in re.finditer(r'File "([^"]+)", line (\d+)|\(([^()]+):(\d+)\)$', stack, re.M):
        file = match[3] or match[1].encode().decode("unicode_escape", "replace")  # faulthandler writes ASCII
        line = match[2] or match[4]
        if file.startswith(f"{work}/"):
            return f"{file.removeprefix(f'{work}/')}:{line}"
        if file.startswith("<cell "):
            return f"{file.strip('<>')}, line {line}"
    return ""
