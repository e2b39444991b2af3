"""What the probe reported of one attempt, gathered from its events."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from tfmatrix.util import nesting

PASSIVE = ("at", "gpu", "memory", "chatter", "pass", "loaded", "result", "look", "stream", "printed")
"""Events that a hung script can go on causing. So can steps that train nothing, which the probe weighs itself."""
MOST_CHATTER = 16_000
ProbeEvent = dict[str, Any]
"""One line of what the probe wrote. Its name is under `e`, and its time under `t`."""


class Step(NamedTuple):
    number: int
    time: float
    loss: float | None
    noise: float
    """How far rounding may have moved a loss that was recovered from a running mean."""
    seconds: float | None
    waited: float | None
    memory: int | None


@dataclass(frozen=True)
class BadWeights:
    name: str
    count: int
    size: int


@dataclass(frozen=True)
class Look:
    """A loop's weights, as they were after step `n`."""

    n: int
    t: float
    largest: float = 0
    variables: int = 0
    changed: int | None = None
    """How many of the variables that learn differ from the look before."""
    first_changed: str = ""
    others_changed: bool = False
    """Whether any that do not learn differ, such as moving statistics."""
    bad: BadWeights | None = None
    rate: float | None = None


class InputSample(NamedTuple):
    """A few steps that were traced to see how long they wait for input."""

    waited: float
    seconds: float
    steps: int


@dataclass
class Stream:
    """The steps of one loop."""

    source: str
    trains: bool
    where: str = ""
    model: str = ""
    """Loops and results with the same one share their weights. It is empty where that is not known."""
    pid: int | None = None
    facts: set[str] = field(default_factory=set)
    looks: list[Look] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    may_rise: bool = False
    """The value may rise for good in a healthy run: it is one of a GAN's losses, or only a guess at the loss."""
    sampled: InputSample | None = None

    def add_step(self, event: ProbeEvent) -> None:
        noise = float(event.get("noise") or 0)
        if not math.isfinite(noise):
            noise = 0
        if event.get("may_rise"):
            self.may_rise = True
        loss = event.get("loss")
        if loss is not None:
            loss = float(loss)
        step = Step(
            number=int(event["n"]),
            time=float(event["t"]),
            loss=loss,
            noise=noise,
            seconds=event.get("seconds"),
            waited=event.get("waited"),
            memory=event.get("memory"),
        )
        self.steps.append(step)

    def add_fact(self, event: ProbeEvent) -> None:
        if event["value"]:
            self.facts.add(event["name"])
        else:
            self.facts.discard(event["name"])

    def add_look(self, event: ProbeEvent) -> None:
        self.looks.append(msgspec.convert(event, Look))

    def add_input_sample(self, event: ProbeEvent) -> None:
        self.sampled = InputSample(
            waited=float(event["waited"]),
            seconds=float(event["seconds"]),
            steps=int(event["steps"]),
        )

    @property
    def count(self) -> int:
        if not self.steps:
            return 0
        return self.steps[-1].number

    @property
    def is_hooked(self) -> bool:
        """The probe saw it for itself, and was not told by the scenario or by `--loss`."""
        return self.source not in ("scenario", "output")

    @property
    def began(self) -> float:
        return self.steps[0].time

    @property
    def ended(self) -> float:
        return self.steps[-1].time

    @property
    def losses(self) -> list[tuple[int, float]]:
        """Pairs of a step's number and its loss."""
        return [(step.number, step.loss) for step in self.steps if step.loss is not None]


@dataclass(frozen=True)
class Raised:
    """An exception, as the probe described it."""

    type: str
    message: str = ""
    where: str = ""
    module: str = ""
    """The module that could not be found, if that was the error."""
    errno: int | None = None
    is_memory: bool = False
    inside: tuple[str, ...] = ()
    """The functions of libraries through which it came, from the one that the script called."""
    package: str = ""
    """The installed package in which a name was missing, if that was the error."""
    version: str = ""
    """That package's version."""
    keras: str = ""
    """The version of Keras, if it had been imported."""
    abi: str = ""
    """The `_GLIBCXX_USE_CXX11_ABI` of TensorFlow's wheel, if that had been imported."""


@dataclass
class Timeline:
    streams: dict[str, Stream] = field(default_factory=dict)
    events: dict[str, list[ProbeEvent]] = field(default_factory=dict)
    """Every event but steps and positions, by name."""
    main_pid: int | None = None
    where: dict[int, str] = field(default_factory=dict)
    """The user's line at which each process was last seen."""
    positions: dict[int, ProbeEvent] = field(default_factory=dict)
    """The last word on each process's main thread."""
    chatter: str = ""
    """What monitors and polls have lately written."""
    memory: dict[int, list[tuple[float, int]]] = field(default_factory=dict)
    """Each process's resident bytes by the clock, for scripts that have no loop to count by."""
    progress: int = 0
    """It rises with each event that shows the cell moving."""

    def read(self, line: bytes) -> None:
        """A line that is cut short, or that a script wrote, is passed over."""
        try:
            self.add(_decode(line))
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError, msgspec.DecodeError):
            return

    def add(self, event: ProbeEvent) -> None:
        if self._shows_progress(event):
            self.progress += 1
        match event["e"]:
            case "step":
                self._stream_of(event).add_step(event)
            case "moved" | "at" | "computing":
                self._add_position(event)
            case "chatter":
                chatter = self.chatter + event["text"]
                self.chatter = chatter[-MOST_CHATTER:]
            case "stream":
                self._add_stream(event)
            case "fact":
                self._stream_of(event).add_fact(event)
            case "look":
                self._stream_of(event).add_look(event)
            case "memory":
                self._add_memory(event)
            case "input":
                self._stream_of(event).add_input_sample(event)
            case "start":
                self.main_pid = event["pid"]
                self._keep(event)
            case _:
                self._keep(event)

    def _shows_progress(self, event: ProbeEvent) -> bool:
        if event["e"] == "step":
            return self._stream_of(event).trains
        return event["e"] not in PASSIVE

    def _stream_of(self, event: ProbeEvent) -> Stream:
        return self.streams[event["id"]]

    def _add_position(self, event: ProbeEvent) -> None:
        pid = event["pid"]
        self.where[pid] = str(event["where"])
        self.positions[pid] = event

    def _add_stream(self, event: ProbeEvent) -> None:
        self.streams[event["id"]] = Stream(
            source=event["source"],
            trains=event["trains"],
            where=event.get("where", ""),
            model=event.get("model", ""),
            pid=event.get("pid"),
        )

    def _add_memory(self, event: ProbeEvent) -> None:
        time = float(event["t"])
        resident = int(event["bytes"])
        samples = self.memory.setdefault(event["pid"], [])
        samples.append((time, resident))

    def _keep(self, event: ProbeEvent) -> None:
        self.events.setdefault(event["e"], []).append(event)

    def all(self, name: str) -> list[ProbeEvent]:
        return self.events.get(name, [])

    def last(self, name: str) -> ProbeEvent | None:
        events = self.all(name)
        if not events:
            return None
        return events[-1]

    def raised(self, name: str = "exception") -> Raised | None:
        event = self.last(name)
        if not event:
            return None
        return msgspec.convert(event, Raised)

    @property
    def endless_evaluation(self) -> ProbeEvent | None:
        """The event of an `Estimator.evaluate` that cannot end, while that is running."""
        event = self.last("endless-evaluation")
        return event if event and event.get("is_running") else None

    @property
    def main_position(self) -> ProbeEvent:
        """The last word on the main thread of the script's own process. It is empty if there was none."""
        return self.positions.get(self.main_pid or 0, {})

    @property
    def main_line(self) -> str:
        """The user's line at which the script's own process was last seen."""
        return self.where.get(self.main_pid or 0, "")

    @property
    def is_importing(self) -> bool:
        begun = len(self.all("importing"))
        ended = len(self.all("imported")) + len(self.all("import-failed"))
        return begun > ended

    @property
    def has_imported_a_backend(self) -> bool:
        """Whether the script imported TensorFlow, JAX or PyTorch."""
        return bool(self.last("imported") or self.last("backend"))

    @property
    def loss_streams(self) -> list[Stream]:
        """What the scenario reports itself, or `--loss` reads, stands in for what the hooks saw."""
        streams = [stream for stream in self.streams.values() if stream.losses]
        for source in ("output", "scenario"):
            told = [stream for stream in streams if stream.source == source]
            if told:
                return told
        return streams

    @property
    def training(self) -> list[Stream]:
        return [stream for stream in self.streams.values() if stream.trains and stream.steps]

    @property
    def hooked_training(self) -> list[Stream]:
        return [stream for stream in self.training if stream.is_hooked]

    @property
    def main(self) -> Stream | None:
        """The loop by which steps are numbered: the scenario's own, else the longest that trains."""
        loops = self.training
        if not loops:
            loops = [stream for stream in self.streams.values() if stream.count > 2]
        told = [stream for stream in loops if not stream.is_hooked]
        if told:
            loops = told
        return max(loops, key=lambda stream: stream.count, default=None)

    @property
    def latest(self) -> Stream | None:
        """The loop that ran last, which is the one that a hang or an exception interrupted."""
        main = self.main
        if main is None or not main.is_hooked or not self.training:
            return main
        return max(self.training, key=lambda stream: stream.ended)


def _decode(line: bytes) -> Any:
    event = json.loads(line)
    if line.count(b"[") + line.count(b"{") > nesting.DEEPEST and nesting.is_too_deep(event):
        raise ValueError(nesting.TOO_DEEP)
    if b"\\ud" not in line:
        return event
    # A file name that is not UTF-8 leaves half a character, which cannot be stored.
    text = json.dumps(event, ensure_ascii=False)
    return json.loads(text.encode(errors="replace"))
