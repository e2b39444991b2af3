"""A thread that looks, a few times a second, for any sign that the script's work is advancing.

docs/verdicts.md lists the signs. The cheap ones are always read; the rest only once the script has gone quiet.
"""

import _thread
import os
import re
import threading
import time
from typing import Dict, NamedTuple, Set, Tuple

from tfmatrix_probe import backends, card_activity, events, frames, state, steps, threads, traffic
from tfmatrix_probe.state import Stack

BUSY_CORES = 0.1
STALLS_FOR_COMPILING = 10
"""Nothing in Python tells XLA at work from an input that spins, so such a call gets this many times --stall."""
WAITING_FILES = r"/(threading|[Qq]ueue|selectors|subprocess|socket|ssl)\.py$|/multiprocessing/|/concurrent/"
WAITING_LINE = re.compile(r"sleep\(|acquire\(|^with |\.get\(|wait|system\(|input\(")
CHILD_LINE = re.compile(r"system\(|popen|wait|read|stdout")
TENSORFLOW_FILES = r"/(tensorflow|tensorflow_core|keras|tf_keras|jax|torch)/"
QUEUE_RUNNERS = r"queue_runner_impl\.py"
CHILD_FILES = r"/subprocess\.py$|/multiprocessing/|/concurrent/futures/_base"
_sleep = time.sleep
Stacks = Dict[int, Stack]
"""The stacks of threads, by the threads' identities."""


class _Position(NamedTuple):
    where: str
    line: str
    awaits_card: bool


NOWHERE = _Position("", "", False)


def start() -> None:
    sampler = _Sampler(threading.get_ident())
    _thread.start_new_thread(sampler.run, ())  # Unlike a Thread, this one is never seen by the script.


class _CpuMeter:
    """Whether the process keeps the CPU busy, measured over at least `window` seconds."""

    def __init__(self, now: float, window: float) -> None:
        self._window = window
        self._read_at = now
        self._cpu_seconds = time.process_time()
        self._is_busy = False

    def is_busy(self, now: float) -> bool:
        """The sampler's own work is left out, where this Python can tell it apart."""
        elapsed = now - self._read_at
        if elapsed < self._window:
            return self._is_busy
        cpu_seconds = time.process_time()
        if hasattr(time, "thread_time"):
            cpu_seconds -= time.thread_time()
        self._is_busy = cpu_seconds - self._cpu_seconds > BUSY_CORES * elapsed
        self._read_at = now
        self._cpu_seconds = cpu_seconds
        return self._is_busy


class _Call(NamedTuple):
    """The instruction that a thread is at, and since when."""

    instruction: Tuple[int, int]
    since: float


class _Sampler:
    def __init__(self, main: int) -> None:
        self._main = main
        self._stall = float(events.job["stall"])
        self._began = time.monotonic()
        self._moved_at = self._began
        self._memory_at = 0.0
        self._seen: Set[int] = set()
        self._steps_and_ticks = 0
        self._untrained_calls = 0
        self._position = NOWHERE
        self._traffic = traffic.Traffic()
        self._card = card_activity.Activity(self._stall / 5)
        self._has_queue_runners = False
        self._cpu = _CpuMeter(self._began, self._stall / 5)
        self._calls: Dict[int, _Call] = {}

    def run(self) -> None:
        while True:
            _sleep(self._pause())
            try:
                steps.flush()
                # The stacks get no name here, because that would keep the script's frames alive during the pause.
                self._sample(threads.stacks())
            except RuntimeError:
                continue  # The script changed a container while it was read.
            except Exception as error:
                events.unwatched("the main thread", error)

    def _pause(self) -> float:
        """A short script with no training loop needs close samples of its memory."""
        longest = self._stall / 10
        age = time.monotonic() - self._began
        if age < 15 and not steps.process.trained:
            return min(0.05, longest)
        return min(0.25, longest)

    def _sample(self, stacks: Stacks) -> None:
        main = stacks.get(self._main, [])
        where = _users_line(main)
        self._note_memory(main)
        if events.job["gpu"]:
            self._card.look()
        followed = self._followed(stacks, main)
        computing = self._computing_for(followed, main, where)
        is_quiet = time.monotonic() - self._moved_at > self._stall / 4
        if self._has_moved(followed, main, is_quiet):
            events.emit("moved", where=where)
            self._position = NOWHERE
            self._moved_at = time.monotonic()
        elif is_quiet and computing:
            events.emit("computing", where=where, seconds=computing)
            self._moved_at = time.monotonic()
        elif is_quiet:
            self._note_position(where, main, followed)

    def _note_memory(self, main: Stack) -> None:
        """An import is left out, because memory grows steadily during one too."""
        now = time.monotonic()
        interval = (now - self._began) / 400
        is_due = now - self._memory_at > interval
        if not is_due or not backends.in_use() or steps.process.trained:
            return
        if not threads.has_file(main, "importlib"):
            self._memory_at = now
            events.emit("memory", bytes=steps.resident())

    def _note_position(self, where: str, main: Stack, followed: Stacks) -> None:
        line = threads.current_line(main)[:200]
        position = _Position(where, line, self._card.is_awaited())
        if position == self._position:
            return
        self._position = position
        is_poll = threads.is_asleep_in_a_loop(main) or threads.is_polling(main)
        workers = set(followed) - {self._main}
        events.emit(
            "at",
            where=where,
            line=line,
            is_poll=is_poll,
            awaits_card=self._card.is_awaited(),
            workers=len(workers),
            lacks_runners=not self._has_queue_runners and _session_has_queues(main),
        )

    def _followed(self, stacks: Stacks, main: Stack) -> Stacks:
        """The main thread, and each that runs the user's code and is no monitor."""
        monitors = _monitors(stacks, main)
        chattering = set(monitors)
        if threads.is_polling(main):
            chattering.add(self._main)
        threads.mark_chatter(chattering)

        working = set()
        for ident, stack in stacks.items():
            if ident == self._main or threads.users_frames(stack):
                working.add(ident)
        self._has_queue_runners = any(threads.has_file(stack, QUEUE_RUNNERS) for stack in stacks.values())
        return {ident: stacks[ident] for ident in working - monitors}

    def _has_moved(self, followed: Stacks, main: Stack, is_quiet: bool) -> bool:
        if self._has_counted(main):
            return True
        if self._is_new(state.place(main)):
            return True
        return is_quiet and self._advances(followed, main)

    def _is_new(self, mark: int) -> bool:
        is_new = mark not in self._seen
        self._seen.add(mark)
        return is_new

    def _has_counted(self, main: Stack) -> bool:
        """Calls that train nothing are no progress in a loop that sleeps, because a poll may make them."""
        steps_and_ticks = steps.process.ticks + steps.process.trained
        untrained_calls = steps.process.calls
        has_stepped = steps_and_ticks != self._steps_and_ticks
        has_called = untrained_calls != self._untrained_calls
        self._steps_and_ticks = steps_and_ticks
        self._untrained_calls = untrained_calls
        if has_stepped:
            return True
        return has_called and not threads.is_asleep_in_a_loop(main)

    def _advances(self, followed: Stacks, main: Stack) -> bool:
        stacks = list(followed.values())
        # Every sign is read, so that none is left over to be taken for news at the next look.
        signs = [self._is_new(state.place(stack)) for stack in stacks]
        signs += [self._is_new(state.fingerprint(stack)) for stack in stacks]
        signs.append(self._traffic.reads_or_writes_in_bulk())
        signs.append(self._traffic.main_thread_reads() and _is_in_one_plain_call(main))
        signs.append(self._traffic.programs_work() and any(map(_may_wait_for_a_child, stacks)))
        return any(signs)

    def _computing_for(self, followed: Stacks, main: Stack, where: str) -> float:
        """The seconds for which a thread has kept the CPU busy inside one call that may well end. Otherwise 0."""
        now = time.monotonic()
        seconds = self._longest_call(followed, now)
        is_busy = self._cpu.is_busy(now)
        if not is_busy or not seconds:
            return 0.0
        if self._may_be_spinning(followed, main, where, seconds):
            return 0.0
        return seconds

    def _longest_call(self, followed: Stacks, now: float) -> float:
        """The seconds that a thread has spent at one instruction. Waits and short calls count as 0."""
        earlier_calls = self._calls
        self._calls = {}
        longest = 0.0
        for ident, stack in followed.items():
            innermost = stack[0]
            instruction = (id(innermost), innermost.f_lasti)
            call = earlier_calls.get(ident)
            if call is None or call.instruction != instruction:
                call = _Call(instruction, since=now)
            self._calls[ident] = call
            seconds = now - call.since
            if seconds > self._stall / 5 and not _is_waiting(stack):
                longest = max(longest, seconds)
        return longest

    def _may_be_spinning(self, followed: Stacks, main: Stack, where: str, seconds: float) -> bool:
        """Whether something other than honest work explains a busy CPU."""
        if any(_spins_in_python(stack) for stack in followed.values()):
            return True
        if self._card.gets_work():
            return False
        if self._card.is_awaited():  # That keeps a core busy whether or not the kernel will ever end.
            return True
        may_be_compiling = seconds < STALLS_FOR_COMPILING * self._stall and _uses_xla()
        if may_be_compiling or not _is_in_tensorflow(main):
            return False
        return steps.process.has_endless_input or self._has_queue_runners or steps.has_repeated(where)


def _users_line(stack: Stack) -> str:
    """The innermost line of the user's code, if the stack has one."""
    own = threads.users_frames(stack)
    if not own:
        return ""
    innermost = own[0]
    return frames.describe(innermost.f_code.co_filename, innermost.f_lineno or 0)


def _monitors(stacks: Stacks, main: Stack) -> Set[int]:
    """The threads that only look on. One that the main thread is joining is never among them."""
    joined = threads.joined_by(main)
    monitors = set()
    for ident, stack in stacks.items():
        if ident != joined and threads.is_monitor(stack):
            monitors.add(ident)
    return monitors


def _uses_xla() -> bool:
    context = backends.eager_context()
    if getattr(context, "_optimizer_jit", None):
        return True
    if "auto_jit" in os.environ.get("TF_XLA_FLAGS", ""):
        return True
    return steps.process.has_xla_function or backends.in_use() == "jax"


def _session_has_queues(main: Stack) -> bool:
    for frame in main:
        code = frame.f_code
        if code.co_name == "_do_call" and code.co_filename.endswith("session.py"):
            session = frames.variables(frame)["self"]
            return bool(session.graph.get_collection("queue_runners"))
    return False


def _is_in_tensorflow(stack: Stack) -> bool:
    """Whether the innermost frame is of TensorFlow, Keras or another of its backends."""
    return threads.has_file(stack[:1], TENSORFLOW_FILES)


def _is_waiting(stack: Stack) -> bool:
    if _is_in_tensorflow(stack):
        return "sleep(" in threads.current_line(stack)
    if threads.has_file(stack[:1], WAITING_FILES):
        return True
    return bool(WAITING_LINE.search(threads.current_line(stack)))


def _is_in_a_while(stack: Stack) -> bool:
    return any(map(state.is_in_a_while, threads.users_frames(stack)))


def _spins_in_python(stack: Stack) -> bool:
    return _is_in_a_while(stack) and not _is_waiting(stack) and not _is_in_tensorflow(stack)


def _is_in_one_plain_call(main: Stack) -> bool:
    return not _is_in_a_while(main) and not threads.has_file(main, TENSORFLOW_FILES)


def _may_wait_for_a_child(stack: Stack) -> bool:
    if threads.has_file(stack, CHILD_FILES):
        return True
    if threads.is_asleep_in_a_loop(stack):
        return True
    is_at_own_line = bool(threads.users_frames(stack[:1]))
    if not is_at_own_line:
        return False
    return bool(CHILD_LINE.search(threads.current_line(stack)))
