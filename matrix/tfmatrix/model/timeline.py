"""What the probe reported of one attempt, gathered from its events."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

PASSIVE = ("at", "gpu", "memory", "chatter", "pass", "loaded", "result", "look", "stream")
"""Events that a hung script can go on causing. So can steps that train nothing, which the probe weighs itself."""
MOST_CHATTER = 16_000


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
    sampled: tuple[float, float, int] | None = None
    """From a traced sample: seconds waited for input, seconds in all, and steps."""

    @property
    def count(self) -> int:
        return self.steps[-1].number if self.steps else 0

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
        return [(step.number, step.loss) for step in self.steps if step.loss is not None]


@dataclass(frozen=True)
class Raised:
    type: str
    message: str = ""
    where: str = ""
    module: str = ""
    errno: int | None = None
    is_memory: bool = False


@dataclass
class Timeline:
    streams: dict[str, Stream] = field(default_factory=dict)
    events: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """Every event but steps and positions, by name."""
    main_pid: int | None = None
    where: dict[int, str] = field(default_factory=dict)
    positions: dict[int, dict[str, Any]] = field(default_factory=dict)
    """The last word on each process's main thread."""
    chatter: str = ""
    """What monitors and polls have lately written."""
    memory: dict[int, list[tuple[float, int]]] = field(default_factory=dict)
    """Each process's resident bytes by the clock, for scripts that have no loop to count by."""
    progress: int = 0
    """Rises with each event that shows the cell moving."""

    def read(self, line: bytes) -> None:
        """A line that is cut short, or that a script wrote, is passed over."""
        try:
            event = json.loads(line)
            if b"\\ud" in line:  # a file name that is not UTF-8 leaves half a character, which cannot be stored
                event = json.loads(json.dumps(event, ensure_ascii=False).encode(errors="replace"))
            self.add(event)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, msgspec.ValidationError):
            return

    def add(self, event: dict[str, Any]) -> None:
        name = event["e"]
        self.progress += name not in PASSIVE and (name != "step" or self.streams[event["id"]].trains)
        if name == "step":
            stream, loss = self.streams[event["id"]], event.get("loss")
            noise = float(event.get("noise") or 0)
            stream.may_rise |= bool(event.get("may_rise"))
            stream.steps.append(
                Step(
                    int(event["n"]),
                    float(event["t"]),
                    None if loss is None else float(loss),
                    noise if math.isfinite(noise) else 0,
                    event.get("seconds"),
                    event.get("waited"),
                    event.get("memory"),
                )
            )
        elif name in ("moved", "at", "computing"):
            self.where[event["pid"]] = str(event["where"])
            self.positions[event["pid"]] = event
        elif name == "chatter":
            self.chatter = (self.chatter + event["text"])[-MOST_CHATTER:]
        elif name == "stream":
            self.streams[event["id"]] = Stream(
                event["source"], event["trains"], event.get("where", ""), event.get("model", ""), event.get("pid")
            )
        elif name == "fact":
            facts = self.streams[event["id"]].facts
            (facts.add if event["value"] else facts.discard)(event["name"])
        elif name == "look":
            self.streams[event["id"]].looks.append(msgspec.convert(event, Look))
        elif name == "memory":
            self.memory.setdefault(event["pid"], []).append((float(event["t"]), int(event["bytes"])))
        elif name == "input":
            self.streams[event["id"]].sampled = float(event["waited"]), float(event["seconds"]), int(event["steps"])
        else:
            if name == "start":
                self.main_pid = event["pid"]
            self.events.setdefault(name, []).append(event)

    def all(self, name: str) -> list[dict[str, Any]]:
        return self.events.get(name, [])

    def last(self, name: str) -> dict[str, Any] | None:
        return self.all(name)[-1] if self.all(name) else None

    def raised(self, name: str = "exception") -> Raised | None:
        return msgspec.convert(event, Raised) if (event := self.last(name)) else None

    @property
    def is_importing(self) -> bool:
        return len(self.all("importing")) > len(self.all("imported")) + len(self.all("import-failed"))

    @property
    def has_imported_a_backend(self) -> bool:
        """TensorFlow, JAX or PyTorch."""
        return bool(self.last("imported") or self.last("backend"))

    @property
    def loss_streams(self) -> list[Stream]:
        """What the scenario reports itself, or `--loss` reads, stands in for what the hooks saw."""
        streams = [stream for stream in self.streams.values() if stream.losses]
        for source in ("output", "scenario"):
            if own := [stream for stream in streams if stream.source == source]:
                return own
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
        loops = self.training or [stream for stream in self.streams.values() if stream.count > 2]
        return max(loops, key=lambda stream: (not stream.is_hooked, stream.count), default=None)

    @property
    def latest(self) -> Stream | None:
        """The loop that ran last, which is the one that a hang or an exception interrupted."""
        main = self.main
        if main is None or not main.is_hooked or not self.training:
            return main
        return max(self.training, key=lambda stream: stream.ended)
