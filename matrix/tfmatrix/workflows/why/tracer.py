"""Makes traced attempts, and hands the good cell's values to the bad one through the run's folder."""

from dataclasses import dataclass

import msgspec

from tfmatrix.engine.evaluator import Evaluator
from tfmatrix.model.attempt import Attempt
from tfmatrix.model.plan import Cell
from tfmatrix.model.timeline import Timeline
from tfmatrix.model.why import TRACE_FOLDER, TRACE_REQUEST, TraceRequest
from tfmatrix.util.files import remove_tree, write_json


@dataclass(frozen=True)
class Trace:
    attempt: Attempt
    timeline: Timeline
    is_cut_short: bool = False
    """The good cell had more values than it may save."""


@dataclass(frozen=True)
class Tracer:
    evaluator: Evaluator

    def beside(self, good: Cell, bad: Cell, steps: tuple[int, ...], seed: int) -> Trace:
        request = TraceRequest("bad", steps, seed)
        earlier = self._earlier(bad, request)
        if earlier:
            return earlier
        self._clear()
        try:
            theirs = self._attempt(good, TraceRequest("good", steps, seed))
            ours = self._attempt(bad, request)
        finally:
            self._clear()
        return Trace(ours.attempt, ours.timeline, is_cut_short=bool(theirs.timeline.last("trace-limit")))

    def alone(self, cell: Cell, steps: tuple[int, ...], seed: int) -> Trace:
        request = TraceRequest("alone", steps, seed)
        try:
            return self._earlier(cell, request) or self._attempt(cell, request)
        finally:
            self._clear()

    def _earlier(self, cell: Cell, request: TraceRequest) -> Trace | None:
        """A resumed run may hold this very trace."""
        asked = msgspec.json.encode(request)
        for attempt in self.evaluator.records(cell):
            if attempt.role != "trace":
                continue
            timeline = self.evaluator.run.timeline(attempt)
            began = timeline.last("tracing")
            if began and began["request"] == msgspec.json.decode(asked):
                return Trace(attempt, timeline)
        return None

    def _attempt(self, cell: Cell, request: TraceRequest) -> Trace:
        evaluator = self.evaluator
        evaluator.context.stop.check()
        write_json(evaluator.run.folder / TRACE_FOLDER / TRACE_REQUEST, request)
        attempt = evaluator.again(cell, "trace")
        return Trace(attempt, evaluator.run.timeline(attempt))

    def _clear(self) -> None:
        remove_tree(self.evaluator.run.folder / TRACE_FOLDER)
