"""What the way in which a process ended says."""

import re
import signal

from tfmatrix import units
from tfmatrix.judge.signatures import headline, without_particulars
from tfmatrix.model.attempt import Outcome, Telemetry
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Raised
from tfmatrix.resources import table

SPINNING_CORES = 0.1
INPUT_FRAMES = re.compile(r"iterator_get_next|_next_internal|IteratorGetNext|\bqueue\.py|Dequeue")
OUT_OF_MEMORY = re.compile(r"OOM when allocating|Out of memory|failed to allocate memory|std::bad_alloc", re.I)


def from_exception(raised: Raised, step: int | None = None) -> Outcome:
    line = headline(raised)
    top = raised.module.partition(".")[0]
    if raised.module.startswith("google.colab") or (top == "google" and "colab" in raised.message):
        text = "This uses google.colab, which works only in Colab. Remove that cell, and give its files with --data."
        return Outcome("error", "missing-module", text, "missing-module google.colab", raised.where)
    if raised.module and raised.module == top and top not in ("tensorflow", "tensorflow_core"):
        package = table("packages")["imports"].get(top, top)
        text = (
            f"The module {top} is missing. Add --with {package}; or if it is your own, name its folder with --project."
        )
        return Outcome("error", "missing-module", text, f"missing-module {top}", raised.where)
    if raised.is_memory or raised.type == "ResourceExhaustedError" or OUT_OF_MEMORY.search(line):
        return Outcome("fail", "oom", line, "oom", raised.where, step)
    return Outcome("fail", "exception", line, f"exception {without_particulars(line)}", raised.where, step)


def from_ending(seen: Observation, options: Options) -> Outcome | None:
    """None if the process ended well."""
    timeline = seen.timeline
    step = timeline.latest.count if timeline.latest else None
    after = f"after step {step}" if step else "before any step" if options.watch else "after the output shown"
    lines = seen.stuck.own_lines if seen.stuck else ()
    where = (lines[0] if lines else "") or timeline.where.get(timeline.main_pid or 0, "")
    if seen.ending == "memory":
        limit = f"its limit of {options.memory}" if options.memory else "the host's memory"
        return Outcome("fail", "oom", f"It was killed for exceeding {limit}, {after}.", "oom", where, step)
    if (raised := timeline.raised()) and seen.ending != "stopped":
        return from_exception(raised, step)
    if seen.ending == "hang":
        return Outcome("fail", "hang", _hang(seen, options, after), "hang", where, step)
    if seen.ending == "timeout":
        state = f"quiet for {units.duration(seen.quiet_seconds)}" if seen.quiet_seconds > 5 else "still progressing"
        text = f"It reached --timeout ({units.duration(options.timeout)}) {after}, {state}."
        return Outcome("fail", "timeout", text, "timeout", where, step)
    if seen.ending == "signal":
        return _crash(seen, after, where, step)
    if seen.exit_code:
        said = (timeline.last("end") or {}).get("message") or seen.output.strip().rpartition("\n")[2]
        text = f"It exited with status {seen.exit_code}{f': {said[:300]}' if said else '.'}"
        return Outcome("fail", "exit", text, f"exit {seen.exit_code}", step=step)
    return None


def _crash(seen: Observation, after: str, where: str, step: int | None) -> Outcome:
    number = (seen.exit_code or 128) - 128
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    if name == "SIGABRT" and "std::bad_alloc" in seen.output[-2000:]:
        return Outcome("fail", "oom", f"It aborted on std::bad_alloc {after}.", "oom", where, step)
    fatal = re.findall(r"^(?:\S+ \S+: F|F\d{4} \S+ +\d+) \S+\] (.*)", seen.output, re.M)
    when = "while Python was exiting" if seen.timeline.last("end") else after
    text = f"It was killed by {name} {when}{f': {fatal[-1][:300]}' if fatal else '.'}"
    return Outcome("fail", "crash", text, f"crash {name}", where, step)


def _hang(seen: Observation, options: Options, after: str) -> str:
    stuck, parts = seen.stuck, []
    when = "after the script's end, while Python was exiting" if seen.timeline.last("end") else after
    state = ""
    if stuck and stuck.cores is not None:
        state = (
            f", spinning ({stuck.cores:.0%} of a core)" if stuck.cores > SPINNING_CORES else ", blocked (no CPU use)"
        )
    parts.append(f"No progress for {units.duration(options.stall)} {when}{state}.")
    if stuck and _waits_for_input(stuck.main_stack, stuck.stacks):
        parts.append("It seems to be waiting for input.")
    if stuck and stuck.children:
        inner = ", ".join(dict.fromkeys(filter(None, stuck.own_lines[1:])))
        children = "a child process" if stuck.children == 1 else f"{stuck.children} child processes"
        parts.append(f"It has {children}, at {inner}." if inner else f"It has {children}.")
    if seen.telemetry and seen.telemetry.readings:
        parts.append(card_state(seen.telemetry))
    return " ".join([*parts, "If it is only slow, raise --stall."])


def _waits_for_input(main_stack: str, stacks: str) -> bool:
    feeding = re.search(r"queue_runner_impl\.py|IteratorGetNextOp|IteratorResource::GetNext", stacks)
    return bool(INPUT_FRAMES.search(main_stack) or feeding)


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
