"""Looking inside a stuck cell, before it is ended.

py-spy gives Python and native frames from outside. faulthandler gives Python's where ptrace is forbidden.
"""

import json
import re
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tfmatrix.backends.base import Process
from tfmatrix.model.observation import Stuck
from tfmatrix.watch import stack_dumps

STACK_SIGNAL = getattr(signal, "SIGRTMIN", 34) + 9
SECONDS_TO_DUMP = 0.3
MOST_PROCESSES = 12
TENSORFLOW_FILE = re.compile(r"/tensorflow(_core)?/")


@dataclass(frozen=True)
class Member:
    """One of the cell's processes, as `probe/census.py` lists it."""

    pid: int
    cores: float
    command: str


@dataclass(frozen=True)
class ProcessStacks:
    member: Member
    from_spy: str
    from_faulthandler: str

    def section(self) -> str:
        """Its part of `stacks.txt`."""
        member = self.member
        title = f"==== Process {member.pid} ({member.cores:.0%} of a core): {member.command}"
        handled = self.from_faulthandler.strip()
        if not handled:
            handled = "(nothing)"
        return f"{title}\n\n-- py-spy\n{self.from_spy.strip()}\n\n-- faulthandler\n{handled}"

    def main_thread(self) -> str:
        handled = stack_dumps.main_thread(self.from_faulthandler)
        if handled:
            return handled
        for thread in stack_dumps.spied_threads(self.from_spy):
            if "MainThread" in thread:
                return thread
        return self.native_main_thread()  # Python 2's threads have no names that py-spy can read.

    def native_main_thread(self) -> str:
        """The main thread's id is the process's."""
        for thread in stack_dumps.spied_threads(self.from_spy):
            if thread.startswith(f"{self.member.pid} "):
                return thread
        return ""

    def is_in_tensorflow(self) -> bool:
        innermost_frame, _, _ = self.main_thread().strip().partition("\n")
        return bool(TENSORFLOW_FILE.search(innermost_frame))


@dataclass(frozen=True)
class Inspector:
    """Paths are as the cell sees them, but for `out`."""

    process: Process
    python: str
    probe: str
    work: str
    out: Path

    def look_inside(self, main_pid: int | None) -> Stuck:
        try:
            members = self._census()
        except ValueError:
            return Stuck()
        members.sort(key=lambda member: member.pid != main_pid)
        stacks = self._stacks_of(members[:MOST_PROCESSES])
        return summarise(members, stacks, main_pid, self.work)

    def _census(self) -> list[Member]:
        printed = self._run_census(str(self.process.pid))
        _, _, last_line = printed.strip().rpartition("\n")
        return [Member(row["pid"], row["cores"], row["command"]) for row in json.loads(last_line)]

    def _stacks_of(self, members: Sequence[Member]) -> list[ProcessStacks]:
        spy_dumps = {member.pid: self._spy_on(member.pid) for member in members}
        pids = [str(member.pid) for member in members]
        self._run_census("--signal", str(STACK_SIGNAL), *pids)
        time.sleep(SECONDS_TO_DUMP)

        stacks = []
        for member in members:
            fault_dump = stack_dumps.fault_text(self.out, member.pid)
            stacks.append(ProcessStacks(member, spy_dumps[member.pid], fault_dump))
        return stacks

    def _run_census(self, *arguments: str) -> str:
        return self.process.inspect([self.python, "-S", "-E", f"{self.probe}/census.py", *arguments])

    def _spy_on(self, pid: int) -> str:
        command = [self.process.spy, "dump", "--full-filenames", "--pid", str(pid)]
        with_native_frames = self.process.inspect([*command, "--native"])
        if stack_dumps.spied_threads(with_native_frames):
            return with_native_frames
        return self.process.inspect(command)


def summarise(members: Sequence[Member], stacks: Sequence[ProcessStacks], main_pid: int | None, work: str) -> Stuck:
    """`stacks` are those of the first few `members`, with the script's own process first."""
    sections = [each.section() for each in stacks]
    not_shown = len(members) - len(stacks)
    if not_shown:
        sections.append(f"==== {not_shown} more processes are not shown")

    main_stack = ""
    if stacks:
        main_stack = f"{stacks[0].main_thread()}\n{stacks[0].native_main_thread()}"

    children = [each for each in stacks if each.member.pid != main_pid]
    return Stuck(
        cores=sum(member.cores for member in members),
        children=max(0, len(members) - 1),
        stacks="\n\n".join(sections) + "\n",
        main_stack=main_stack,
        has_native=any(".so" in each.from_spy for each in stacks),
        own_lines=tuple(stack_dumps.own_line(each.main_thread(), work) for each in stacks),
        children_in_tensorflow=tuple(child.member.pid for child in children if child.is_in_tensorflow()),
    )


def at_crash(out: Path, main_pid: int | None, work: str) -> Stuck:
    """The stacks that the script's own process wrote as a signal killed it."""
    dump = stack_dumps.fault_text(out, main_pid)
    line = stack_dumps.own_line(stack_dumps.main_thread(dump), work)
    return Stuck(stacks=dump, own_lines=(line,))
