"""What the way in which a process ended says."""

import re
import signal

from tfmatrix.judge import hangs
from tfmatrix.judge.findings import name_step
from tfmatrix.judge.signatures import headline, without_particulars
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.timeline import Raised
from tfmatrix.util import units
from tfmatrix.util.resources import table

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
    latest = timeline.latest
    step = latest.count if latest else None
    if latest:
        after = f"after {name_step(latest.count, latest, timeline)}"
    else:
        after = "before any step" if options.watch else "after the output shown"
    lines = seen.stuck.own_lines if seen.stuck else ()
    where = (lines[0] if lines else "") or timeline.where.get(timeline.main_pid or 0, "")
    if seen.ending == "memory":
        limit = f"its limit of {options.memory}" if options.memory else "the host's memory"
        return Outcome("fail", "oom", f"It was killed for exceeding {limit}, {after}.", "oom", where, step)
    if (raised := timeline.raised()) and seen.ending != "stopped":
        return from_exception(raised, step)
    if seen.ending == "hang":
        return Outcome("fail", "hang", hangs.describe(seen, options, after), "hang", where, step)
    if seen.ending == "timeout":
        text = f"It reached --timeout ({units.duration(options.timeout)}) {after}, {_state_at_timeout(seen)}."
        return Outcome("fail", "timeout", text, "timeout", where, step)
    if seen.ending == "signal":
        return _crash(seen, after, where, step)
    if seen.exit_code:
        said = (timeline.last("end") or {}).get("message") or seen.output.strip().rpartition("\n")[2]
        text = f"It exited with status {seen.exit_code}{f': {said[:300]}' if said else '.'}"
        return Outcome("fail", "exit", text, f"exit {seen.exit_code}", step=step)
    return None


def _state_at_timeout(seen: Observation) -> str:
    position = seen.timeline.positions.get(seen.timeline.main_pid or 0, {})
    if position.get("e") == "computing":
        return f"in one call that had kept the CPU busy for {units.duration(position['seconds'])}"
    return f"quiet for {units.duration(seen.quiet_seconds)}" if seen.quiet_seconds > 5 else "still progressing"


def _crash(seen: Observation, after: str, where: str, step: int | None) -> Outcome:
    number = (seen.exit_code or 128) - 128
    name = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    if name == "SIGABRT" and "std::bad_alloc" in seen.output[-2000:]:
        return Outcome("fail", "oom", f"It aborted on std::bad_alloc {after}.", "oom", where, step)
    fatal = re.findall(r"^(?:\S+ \S+: F|F\d{4} \S+ +\d+) \S+\] (.*)", seen.output, re.M)
    when = "while Python was exiting" if seen.timeline.last("end") else after
    text = f"It was killed by {name} {when}{f': {fatal[-1][:300]}' if fatal else '.'}"
    return Outcome("fail", "crash", text, f"crash {name}", where, step)
