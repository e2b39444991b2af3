"""What a hung script is waiting on, and whether it might only be slow."""

import re
from typing import NamedTuple

from tfmatrix.model.attempt import Telemetry
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation, Stuck
from tfmatrix.model.timeline import Timeline
from tfmatrix.util import units

SPINNING_CORES = 0.1
INPUT_FRAMES = re.compile(r"iterator_get_next|_next_internal|IteratorGetNext|[Dd]equeue")
FEEDING_FRAMES = re.compile(r"queue_runner_impl\.py|IteratorGetNextOp|IteratorResource::GetNext")
DESTRUCTOR_FRAMES = re.compile(r"delete_iterator|DeleteIterator|~\w*Iterator|iterator_ops\.py\S* .*__del__")
LOCK_LINE = re.compile(r"\.acquire\(|^with (?!.*\bopen\()[\w.]+(, *[\w.]+)*:")


class Wait(NamedTuple):
    text: str
    may_be_slow: bool


def describe(seen: Observation, options: Options, after: str) -> str:
    stuck = seen.stuck or Stuck()
    when = "after the script's end, while Python was exiting" if seen.timeline.last("end") else after
    wait = _wait(stuck, seen.timeline)
    parts = [f"No progress for {units.duration(options.stall)} {when}{_cpu_use(stuck)}.", wait.text, _children(stuck)]
    if seen.telemetry and seen.telemetry.readings:
        parts.append(card_state(seen.telemetry))
    if wait.may_be_slow:
        parts.append("If it is only slow, raise --stall.")
    return " ".join(filter(None, parts))


def _is_spinning(stuck: Stuck) -> bool:
    return (stuck.cores or 0) > SPINNING_CORES


def _cpu_use(stuck: Stuck) -> str:
    if stuck.cores is None:
        return ""
    return f", spinning ({stuck.cores:.0%} of a core)" if _is_spinning(stuck) else ", blocked (no CPU use)"


def _children(stuck: Stuck) -> str:
    if not stuck.children:
        return ""
    lines = ", ".join(dict.fromkeys(filter(None, stuck.own_lines[1:])))
    children = "a child process" if stuck.children == 1 else f"{stuck.children} child processes"
    return f"It has {children}, at {lines}." if lines else f"It has {children}."


def _wait(stuck: Stuck, timeline: Timeline) -> Wait:
    position = timeline.positions.get(timeline.main_pid or 0, {})
    line, stack = position.get("line", ""), stuck.main_stack
    has_workers = bool(position.get("workers")) or bool(stuck.children)
    if timeline.last("end") and DESTRUCTOR_FRAMES.search(stack):
        return Wait("It is waiting for a tf.data iterator's destructor; delete the iterator before the end.", False)
    if timeline.last("end") and "_shutdown" in stack:
        return Wait("It is waiting for a thread that was never told to stop.", False)
    if _waits_for_a_forked_child(stuck, timeline):
        text = "It is waiting for a child that was forked after TensorFlow started; use the spawn start method."
        return Wait(text, False)
    if position.get("awaits_card"):
        return Wait("It is waiting for the card, where a kernel has not ended.", True)
    if position.get("is_poll"):
        return Wait("It is polling for something that does not happen.", has_workers)
    if re.search(r"\bqueues?\.py", stack):
        nobody = "" if has_workers else ", and no other thread or process of the script's is at work"
        return Wait(f"It is waiting on a queue{nobody}.", False)
    if re.search(r"\bsubprocess\.py|/multiprocessing/", stack):
        return Wait("It is waiting for a child process.", True)
    if re.search(r"/concurrent/futures/|threading\.py\S* .*in join", stack):
        return Wait("It is waiting for another thread.", True)
    if re.match(r'\s*File "[^"]*threading\.py', stack):
        return Wait("It is waiting for an event or a condition.", has_workers)
    if LOCK_LINE.search(line):
        return Wait("It is waiting for a lock.", False)
    if position.get("lacks_runners") and not _is_spinning(stuck):
        return Wait("It seems to be waiting for input, on a queue with no runner; call start_queue_runners.", False)
    return _wait_in_tensorflow(stuck, timeline)


def _waits_for_a_forked_child(stuck: Stuck, timeline: Timeline) -> bool:
    """A forked child has TensorFlow's locks and none of its threads. One that never calls it comes to no harm."""
    forked = {event["pid"] for event in timeline.all("forked")}
    return any(pid in forked for pid in stuck.children_in_tensorflow)


def _wait_in_tensorflow(stuck: Stuck, timeline: Timeline) -> Wait:
    has_queue_runners = "queue_runner_impl.py" in stuck.stacks
    endless = timeline.last("endless-input")
    waits_for_input = bool(INPUT_FRAMES.search(stuck.main_stack) or FEEDING_FRAMES.search(stuck.stacks))
    if _is_spinning(stuck) and has_queue_runners:
        return Wait("It seems to be waiting for input, from queue runners that find nothing to give.", False)
    if _is_spinning(stuck) and endless and "tensorflow" in stuck.main_stack:
        text = (
            f"It may be waiting for input: the repeat() at {endless['where']} spins for ever if nothing gets through."
        )
        return Wait(text, True)
    return Wait("It seems to be waiting for input." if waits_for_input else "", True)


def card_state(telemetry: Telemetry) -> str:
    last = telemetry.readings[-1]
    facts = [
        f"{last.utilisation}% busy" if last.utilisation is not None else "",
        f"{units.size(last.memory)} of {units.size(telemetry.total_memory)} in use" if last.memory is not None else "",
        f"{last.temperature} \u00b0C" if last.temperature is not None else "",
        f"{last.watts:.0f} W" if last.watts is not None else "",
        f"throttled ({', '.join(last.throttled)})" if last.throttled else "not throttled",
    ]
    return f"The {telemetry.card} was then {', '.join(filter(None, facts))}."
