"""What a hung script is waiting on, and whether it might only be slow."""

import re
from dataclasses import dataclass

from tfmatrix.model.attempt import Telemetry
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation, Stuck
from tfmatrix.model.timeline import Timeline
from tfmatrix.util import units

SPINNING_CORES = 0.1
INPUT_FRAMES = re.compile(r"iterator_get_next|_next_internal|IteratorGetNext|[Dd]equeue")
FEEDING_FRAMES = re.compile(r"queue_runner_impl\.py|IteratorGetNextOp|IteratorResource::GetNext")
DESTRUCTOR_FRAMES = re.compile(r"delete_iterator|DeleteIterator|~\w*Iterator|iterator_ops\.py\S* .*__del__")
QUEUE_FRAMES = re.compile(r"\b[Qq]ueues?\.py")
CHILD_FRAMES = re.compile(r"\bsubprocess\.py|/multiprocessing/")
JOIN_FRAMES = re.compile(r"/concurrent/futures/|threading\.py\S* .*in join")
THREADING_FRAME = re.compile(r'\s*File "[^"]*threading\.py')
LOCK_LINE = re.compile(r"\.acquire\(|^with (?!.*\bopen\()[\w.]+(, *[\w.]+)*:")


@dataclass(frozen=True)
class _Wait:
    text: str
    may_be_slow: bool = False


def describe(seen: Observation, options: Options, after: str) -> str:
    """`after` says how far the script had got, such as `after step 12`."""
    if endless := seen.timeline.endless_evaluation:
        cause = f"The evaluate() at {endless['where']} cannot end: it has no steps, and its input repeats for ever."
        return f"{cause} It was ended after {units.duration(options.stall)}. Give it steps, or an input of one epoch."
    stuck = seen.stuck
    if stuck is None:
        stuck = Stuck()
    when = after
    if seen.timeline.last("end"):
        when = "after the script's end, while Python was exiting"
    wait = _wait(stuck, seen.timeline)

    sentences = [f"No progress for {units.duration(options.stall)} {when}{_cpu_use(stuck)}."]
    if wait.text:
        sentences.append(wait.text)
    if stuck.children:
        sentences.append(_children(stuck))
    if seen.telemetry and seen.telemetry.readings:
        sentences.append(_card_state(seen.telemetry))
    if wait.may_be_slow:
        sentences.append("If it is only slow, raise --stall.")
    return " ".join(sentences)


def _is_spinning(stuck: Stuck) -> bool:
    return stuck.cores is not None and stuck.cores > SPINNING_CORES


def _cpu_use(stuck: Stuck) -> str:
    if stuck.cores is None:
        return ""
    if _is_spinning(stuck):
        return f", spinning ({stuck.cores:.0%} of a core)"
    return ", blocked (no CPU use)"


def _children(stuck: Stuck) -> str:
    children = f"{stuck.children} child processes"
    if stuck.children == 1:
        children = "a child process"
    lines = [line for line in stuck.own_lines[1:] if line]
    if not lines:
        return f"It has {children}."
    listed = ", ".join(dict.fromkeys(lines))
    return f"It has {children}, at {listed}."


def _wait(stuck: Stuck, timeline: Timeline) -> _Wait:
    """The most particular explanation is tried first."""
    for explain in (_wait_at_exit, _wait_for_a_forked_child, _wait_in_python):
        wait = explain(stuck, timeline)
        if wait:
            return wait
    return _wait_in_tensorflow(stuck, timeline)


def _wait_at_exit(stuck: Stuck, timeline: Timeline) -> _Wait | None:
    if not timeline.last("end"):
        return None
    if DESTRUCTOR_FRAMES.search(stuck.main_stack):
        return _Wait("It is waiting for a tf.data iterator's destructor; delete the iterator before the end.")
    if "_shutdown" in stuck.main_stack:
        return _Wait("It is waiting for a thread that was never told to stop.")
    return None


def _wait_for_a_forked_child(stuck: Stuck, timeline: Timeline) -> _Wait | None:
    """A forked child has TensorFlow's locks and none of its threads. One that never calls it comes to no harm."""
    forked = {event["pid"] for event in timeline.all("forked")}
    if forked.isdisjoint(stuck.children_in_tensorflow):
        return None
    return _Wait("It is waiting for a child that was forked after TensorFlow started; use the spawn start method.")


def _wait_in_python(stuck: Stuck, timeline: Timeline) -> _Wait | None:
    """What the probe's last word, or the stack of the main thread, says."""
    position = timeline.main_position
    stack = stuck.main_stack
    has_workers = bool(position.get("workers") or stuck.children)
    if position.get("awaits_card"):
        return _Wait("It is waiting for the card, where a kernel has not ended.", may_be_slow=True)
    if position.get("is_poll"):
        return _Wait("It is polling for something that does not happen.", may_be_slow=has_workers)
    if QUEUE_FRAMES.search(stack):
        if has_workers:
            return _Wait("It is waiting on a queue.")
        return _Wait("It is waiting on a queue, and no other thread or process of the script's is at work.")
    if CHILD_FRAMES.search(stack):
        return _Wait("It is waiting for a child process.", may_be_slow=True)
    if JOIN_FRAMES.search(stack):
        return _Wait("It is waiting for another thread.", may_be_slow=True)
    if THREADING_FRAME.match(stack):
        return _Wait("It is waiting for an event or a condition.", may_be_slow=has_workers)
    if LOCK_LINE.search(position.get("line", "")):
        return _Wait("It is waiting for a lock.")
    return None


def _wait_in_tensorflow(stuck: Stuck, timeline: Timeline) -> _Wait:
    if _is_spinning(stuck):
        if "queue_runner_impl.py" in stuck.stacks:
            return _Wait("It seems to be waiting for input, from queue runners that find nothing to give.")
        endless = timeline.last("endless-input")
        if endless and "tensorflow" in stuck.main_stack:
            reason = f"the repeat() at {endless['where']} spins for ever if nothing gets through"
            return _Wait(f"It may be waiting for input: {reason}.", may_be_slow=True)
    elif timeline.main_position.get("lacks_runners"):
        return _Wait("It seems to be waiting for input, on a queue with no runner; call start_queue_runners.")
    if INPUT_FRAMES.search(stuck.main_stack) or FEEDING_FRAMES.search(stuck.stacks):
        return _Wait("It seems to be waiting for input.", may_be_slow=True)
    return _Wait("", may_be_slow=True)


def _card_state(telemetry: Telemetry) -> str:
    last = telemetry.readings[-1]
    facts = []
    if last.utilisation is not None:
        facts.append(f"{last.utilisation}% busy")
    if last.memory is not None:
        facts.append(f"{units.size(last.memory)} of {units.size(telemetry.total_memory)} in use")
    if last.temperature is not None:
        facts.append(f"{last.temperature} °C")
    if last.watts is not None:
        facts.append(f"{last.watts:.0f} W")
    if last.throttled:
        facts.append(f"throttled ({', '.join(last.throttled)})")
    else:
        facts.append("not throttled")
    return f"The {telemetry.card} was then {', '.join(facts)}."
