"""A thread that looks, a few times a second, for any sign that the script's work is advancing.

docs/verdicts.md lists the signs. The cheap ones are always read; the rest only once the script has gone quiet.
"""

import _thread
import os
import re
import sys
import threading
import time
from typing import Dict, List, Set, Tuple

from tfmatrix_probe import backends, card_activity, events, frames, state, steps, threads, traffic
from tfmatrix_probe.state import Stack

BUSY_CORES = 0.1
STALLS_FOR_COMPILING = 10
"""Nothing in Python tells XLA at work from an input that spins, so such a call gets this many times --stall."""
WAITING_FILES = r"/(threading|queue|selectors|subprocess|socket|ssl)\.py$|/multiprocessing/|/concurrent/"
WAITING_LINE = re.compile(r"sleep\(|acquire\(|^with |\.get\(|wait|system\(|input\(")
CHILD_LINE = re.compile(r"system\(|popen|wait|read|stdout")
TENSORFLOW_FILES = r"/(tensorflow|tensorflow_core|keras|tf_keras|jax|torch)/"
QUEUE_RUNNERS = r"queue_runner_impl\.py"
NOWHERE = ("", "", False)
_sleep = time.sleep


def start() -> None:
    _thread.start_new_thread(_Sampler(threading.get_ident()).run, ())  # unlike a Thread, the script never sees it


class _Sampler:
    def __init__(self, main: int) -> None:
        self._main = main
        self._stall = float(events.job["stall"])
        self._began = self._moved_at = time.monotonic()
        self._memory_at = 0.0
        self._seen: Set[int] = set()
        self._counts = (0, 0)
        self._position = NOWHERE
        self._traffic = traffic.Traffic()
        self._card = card_activity.Activity(self._stall / 5)
        self._has_queue_runners = False
        self._cpu = (self._began, time.process_time(), False)
        """When the CPU time was last read, what it was, and whether the process had been busy since the time before."""
        self._calls: Dict[int, Tuple[Tuple[int, int], float]] = {}
        """For each thread: the instruction that it is at, and since when."""

    def run(self) -> None:
        while True:
            # A short script with no training loop needs close samples of its memory.
            needs_close_samples = time.monotonic() - self._began < 15 and not steps.trained[0]
            _sleep(min(0.05 if needs_close_samples else 0.25, self._stall / 10))
            try:
                steps.flush()
                self._sample(threads.stacks())
            except RuntimeError:
                continue  # the script changed a container while it was read
            except Exception as error:
                events.unwatched("the main thread", error)

    def _sample(self, stacks: Dict[int, Stack]) -> None:
        main = stacks.get(self._main, [])
        own = threads.users_frames(main)[:1]
        where = frames.describe(own[0].f_code.co_filename, own[0].f_lineno or 0) if own else ""
        self._note_memory(main)
        if events.job["gpu"]:
            self._card.look()
        followed = self._followed(stacks, main)
        computing = self._computing_for(followed, main, where)
        is_quiet = time.monotonic() - self._moved_at > self._stall / 4
        if self._has_counted(main) or self._is_new(state.place(main)) or (is_quiet and self._advances(followed, main)):
            events.emit("moved", where=where)
            self._position = NOWHERE
            self._moved_at = time.monotonic()
        elif is_quiet and computing:
            events.emit("computing", where=where, seconds=computing)
            self._moved_at = time.monotonic()
        elif is_quiet:
            self._note_position(where, main, followed)

    def _note_memory(self, main: Stack) -> None:
        """Not during an import, which grows steadily too."""
        now = time.monotonic()
        is_due = now - self._memory_at > (now - self._began) / 400
        if is_due and backends.in_use() and not steps.trained[0] and not threads.has_file(main, "importlib"):
            self._memory_at = now
            events.emit("memory", bytes=steps.resident())

    def _note_position(self, where: str, main: Stack, followed: Dict[int, Stack]) -> None:
        line = threads.current_line(main)[:200]
        position = where, line, self._card.is_awaited()
        if position != self._position:
            self._position = position
            is_poll = threads.is_asleep_in_a_loop(main) or threads.is_polling(main)
            events.emit(
                "at",
                where=where,
                line=line,
                is_poll=is_poll,
                awaits_card=self._card.is_awaited(),
                workers=len(followed.keys() - {self._main}),
                lacks_runners=not self._has_queue_runners and _session_has_queues(main),
            )

    def _followed(self, stacks: Dict[int, Stack], main: Stack) -> Dict[int, Stack]:
        """The main thread, and each that runs the user's code and is no monitor."""
        joined = threads.joined_by(main)
        monitors = {ident for ident, stack in stacks.items() if ident != joined and threads.is_monitor(stack)}
        threads.mark_chatter(monitors | ({self._main} if threads.is_polling(main) else set()))
        working = {ident for ident, stack in stacks.items() if ident == self._main or threads.users_frames(stack)}
        self._has_queue_runners = any(threads.has_file(stack, QUEUE_RUNNERS) for stack in stacks.values())
        return {ident: stacks[ident] for ident in working - monitors}

    def _is_new(self, mark: int) -> bool:
        is_new = mark not in self._seen
        self._seen.add(mark)
        return is_new

    def _has_counted(self, main: Stack) -> bool:
        """Calls that train nothing are no progress in a loop that sleeps, because a poll may make them."""
        before, self._counts = self._counts, (steps.ticks[0] + steps.trained[0], steps.calls[0])
        if before[0] != self._counts[0]:
            return True
        return before[1] != self._counts[1] and not threads.is_asleep_in_a_loop(main)

    def _advances(self, followed: Dict[int, Stack], main: Stack) -> bool:
        stacks = list(followed.values())
        # Every sign is read, so that none is left over to be taken for news at the next look.
        signs: List[bool] = [self._is_new(state.place(stack)) for stack in stacks]
        signs += [self._is_new(state.fingerprint(stack)) for stack in stacks]
        signs.append(self._traffic.reads_or_writes_in_bulk())
        signs.append(self._traffic.main_thread_reads() and _is_in_one_plain_call(main))
        signs.append(self._traffic.programs_work() and any(map(_may_wait_for_a_child, stacks)))
        return any(signs)

    def _computing_for(self, followed: Dict[int, Stack], main: Stack, where: str) -> float:
        """The seconds for which a thread has kept the CPU busy inside one call that may well end. Otherwise 0."""
        now = time.monotonic()
        before, self._calls = self._calls, {}
        longest = 0.0
        for ident, stack in followed.items():
            instruction = (id(stack[0]), stack[0].f_lasti)
            is_the_same = ident in before and before[ident][0] == instruction
            self._calls[ident] = before[ident] if is_the_same else (instruction, now)
            seconds = now - self._calls[ident][1]
            if seconds > self._stall / 5 and not _is_waiting(stack):
                longest = max(longest, seconds)
        if not self._is_busy(now) or not longest or self._may_be_spinning(followed, main, where, longest):
            return 0.0
        return longest

    def _is_busy(self, now: float) -> bool:
        """The sampler's own work is left out, where this Python can tell it apart."""
        then, cpu_then, was_busy = self._cpu
        if now - then < self._stall / 5:
            return was_busy
        cpu = time.process_time() - getattr(time, "thread_time", float)()
        self._cpu = now, cpu, cpu - cpu_then > BUSY_CORES * (now - then)
        return self._cpu[2]

    def _may_be_spinning(self, followed: Dict[int, Stack], main: Stack, where: str, seconds: float) -> bool:
        """Whether something other than honest work explains a busy CPU."""
        if any(_spins_in_python(stack) for stack in followed.values()):
            return True
        if self._card.gets_work():
            return False
        if self._card.is_awaited():  # which keeps a core busy whether or not the kernel will ever end
            return True
        may_be_compiling = seconds < STALLS_FOR_COMPILING * self._stall and _uses_xla()
        if may_be_compiling or not threads.has_file(main[:1], TENSORFLOW_FILES):
            return False
        return steps.has_endless_input[0] or self._has_queue_runners or steps.has_repeated(where)


def _uses_xla() -> bool:
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    clusters_graphs = getattr(context, "_optimizer_jit", None) or "auto_jit" in os.environ.get("TF_XLA_FLAGS", "")
    return steps.has_xla_function[0] or bool(clusters_graphs) or backends.in_use() == "jax"


def _session_has_queues(main: Stack) -> bool:
    for frame in main:
        if frame.f_code.co_name == "_do_call" and frame.f_code.co_filename.endswith("session.py"):
            return bool(frames.variables(frame)["self"].graph.get_collection("queue_runners"))
    return False


def _is_waiting(stack: Stack) -> bool:
    if threads.has_file(stack[:1], TENSORFLOW_FILES):
        return "sleep(" in threads.current_line(stack)
    return threads.has_file(stack[:1], WAITING_FILES) or bool(WAITING_LINE.search(threads.current_line(stack)))


def _is_in_a_while(stack: Stack) -> bool:
    return any(loop.is_while for frame in threads.users_frames(stack) for loop in state.loops_around(frame))


def _spins_in_python(stack: Stack) -> bool:
    return _is_in_a_while(stack) and not _is_waiting(stack) and not threads.has_file(stack[:1], TENSORFLOW_FILES)


def _is_in_one_plain_call(main: Stack) -> bool:
    return not _is_in_a_while(main) and not threads.has_file(main, TENSORFLOW_FILES)


def _may_wait_for_a_child(stack: Stack) -> bool:
    if threads.has_file(stack, r"/subprocess\.py$|/multiprocessing/|/concurrent/futures/_base"):
        return True
    is_at_own_line = bool(threads.users_frames(stack[:1]))
    return threads.is_asleep_in_a_loop(stack) or (
        is_at_own_line and bool(CHILD_LINE.search(threads.current_line(stack)))
    )
