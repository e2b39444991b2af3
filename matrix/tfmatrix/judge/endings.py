"""What the way in which a process ended says."""

import dataclasses
import re
import signal
from dataclasses import dataclass

from tfmatrix.judge import hangs, loops
from tfmatrix.judge.findings import fault
from tfmatrix.judge.gist import gist
from tfmatrix.judge.signatures import headline, without_particulars
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.observation import Observation
from tfmatrix.model.signatures import signature_of
from tfmatrix.model.timeline import ProbeEvent, Raised, Timeline
from tfmatrix.util import units
from tfmatrix.util.resources import table

OUT_OF_MEMORY = re.compile(r"OOM when allocating|Out of memory|failed to allocate memory|std::bad_alloc", re.IGNORECASE)
FATAL_LOG_LINE = re.compile(r"^(?:\S+ \S+: F|F\d{4} \S+ +\d+) \S+\] (.*)", re.MULTILINE)


@dataclass(frozen=True)
class _Reached:
    """How far the script had got."""

    step: int | None
    after: str
    """The same in words, such as `after step 12`."""
    where: str

    def fault(self, kind: Kind, message: str) -> Outcome:
        return fault(kind, message, self.step, self.where)


def from_exception(raised: Raised, step: int | None = None) -> Outcome:
    outcome = _missing_module(raised)
    if outcome is None:
        outcome = _uncaught(raised, step)
    return dataclasses.replace(outcome, where=raised.where, raised=raised.type)


def _missing_module(raised: Raised) -> Outcome | None:
    if _needs_colab(raised):
        module = "google.colab"
        text = "This uses google.colab, which works only in Colab. Remove that cell, and give its files with --data."
    elif last_python := table("packages")["left_python"].get(raised.module):
        module = raised.module
        text = f"The module {module} is missing, since Python {last_python} was its last. Add --python {last_python}."
    elif _is_another_package(raised.module):
        module = raised.module
        package = table("packages")["imports"].get(module, module)
        advice = f"Add --with {package}; or if it is your own, name its folder with --project."
        text = f"The module {module} is missing. {advice}"
    else:
        return None
    return Outcome("error", Kind.MISSING_MODULE, text, signature_of(Kind.MISSING_MODULE, module))


def _needs_colab(raised: Raised) -> bool:
    if raised.module.startswith("google.colab"):
        return True
    top_level = raised.module.partition(".")[0]
    return top_level == "google" and "colab" in raised.message


def _is_another_package(module: str) -> bool:
    """A missing submodule is a fault of the version that is installed, so it is left to fail the cell."""
    if not module or "." in module:
        return False
    return module not in ("tensorflow", "tensorflow_core")


def _uncaught(raised: Raised, step: int | None) -> Outcome:
    line = headline(raised)
    if raised.is_memory or raised.type == "ResourceExhaustedError" or OUT_OF_MEMORY.search(line):
        return fault(Kind.OOM, gist(raised), step)
    signature = signature_of(Kind.EXCEPTION, without_particulars(line))
    return Outcome("fail", Kind.EXCEPTION, gist(raised), signature, step=step)


def from_ending(seen: Observation, options: Options) -> Outcome | None:
    """None if the process ended well."""
    reached = _how_far(seen, options)
    if hit := seen.timeline.last("process-limit"):
        return _killed_for_processes(hit, reached)
    if seen.ending == "memory":
        return _killed_for_memory(seen, options, reached)
    raised = seen.timeline.raised()
    if raised and seen.ending != "stopped":
        return from_exception(raised, reached.step)
    if seen.ending == "hang":
        return reached.fault(Kind.HANG, hangs.describe(seen, options, reached.after))
    if seen.ending == "timeout":
        return _timeout(seen, options, reached)
    if seen.ending == "signal":
        return _crash(seen, reached)
    if seen.exit_code:
        return _bad_exit(seen, reached)
    return None


def stopped_as_asked(timeline: Timeline) -> Outcome:
    """The pass of a run that `--steps` or `--for` ended."""
    done = "no step that tfmatrix could see"
    if timeline.latest:
        done = units.plural(timeline.latest.count, "step")
    text = f"Stopped as asked, after {done}."
    return Outcome("pass", message=text, notes=(text,))


def _how_far(seen: Observation, options: Options) -> _Reached:
    where = _last_line(seen)
    latest = seen.timeline.latest
    if latest:
        step = loops.name_step(latest.count, latest, seen.timeline)
        return _Reached(latest.count, f"after {step}", where)
    if options.watch:
        return _Reached(None, "before any step", where)
    return _Reached(None, "after the output shown", where)


def _last_line(seen: Observation) -> str:
    """A look at the stack is more recent than the probe's last word."""
    stuck = seen.stuck
    if stuck and stuck.own_lines and stuck.own_lines[0]:
        return stuck.own_lines[0]
    return seen.timeline.main_line


def _killed_for_processes(hit: ProbeEvent, reached: _Reached) -> Outcome:
    text = f"It met its limit of {hit.get('limit')} processes and threads, {reached.after}."
    advice = "If it needs more, set TFMATRIX_PROCESS_LIMIT."
    signature = signature_of(Kind.CRASH, "process limit")
    return Outcome("fail", Kind.CRASH, f"{text} {advice}", signature, reached.where, reached.step)


def _killed_for_memory(seen: Observation, options: Options, reached: _Reached) -> Outcome:
    limit = "the host's memory"
    default = seen.timeline.last("memory-limit") or {}
    if options.memory:
        limit = f"its limit of {options.memory}"
    elif isinstance(default.get("limit"), int):
        limit = f"the host's memory or the default --memory of {units.size(default['limit'])}"
    return reached.fault(Kind.OOM, f"It was killed for exceeding {limit}, {reached.after}.")


def _timeout(seen: Observation, options: Options, reached: _Reached) -> Outcome:
    limit = units.duration(options.timeout)
    text = f"It reached --timeout ({limit}) {reached.after}, {_state_at_timeout(seen)}."
    return reached.fault(Kind.TIMEOUT, text)


def _state_at_timeout(seen: Observation) -> str:
    position = seen.timeline.main_position
    if position.get("e") == "computing":
        return f"in one call that had kept the CPU busy for {units.duration(position['seconds'])}"
    if seen.quiet_seconds > 5:
        return f"quiet for {units.duration(seen.quiet_seconds)}"
    return "still progressing"


def _crash(seen: Observation, reached: _Reached) -> Outcome:
    name = _signal_name(seen.exit_code)
    if name == "SIGABRT" and "std::bad_alloc" in seen.output[-2000:]:
        return reached.fault(Kind.OOM, f"It aborted on std::bad_alloc {reached.after}.")
    when = reached.after
    if seen.timeline.last("end"):
        when = "while Python was exiting"
    text = f"It was killed by {name} {when}"
    fatal_lines = FATAL_LOG_LINE.findall(seen.output)
    if fatal_lines:
        text += f": {fatal_lines[-1][:300]}"
    else:
        text += "."
    return Outcome("fail", Kind.CRASH, text, signature_of(Kind.CRASH, name), reached.where, reached.step)


def _signal_name(exit_code: int | None) -> str:
    """The exit code is 128 more than the signal's number, as in a shell."""
    number = 0
    if exit_code:
        number = exit_code - 128
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _bad_exit(seen: Observation, reached: _Reached) -> Outcome:
    text = f"It exited with status {seen.exit_code}"
    last_words = _last_words(seen)
    if last_words:
        text += f": {last_words[:300]}"
    else:
        text += "."
    return Outcome("fail", Kind.EXIT, text, signature_of(Kind.EXIT, seen.exit_code), step=reached.step)


def _last_words(seen: Observation) -> str:
    """What the script gave to `sys.exit`, or else its last line of output."""
    end = seen.timeline.last("end")
    if end and end.get("message"):
        return str(end["message"])
    _, _, last_line = seen.output.strip().rpartition("\n")
    return last_line
