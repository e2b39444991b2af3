"""Chooses the steps to trace, and gathers the places that those traces show."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field

from tfmatrix.judge.places.differences import differences, layer_differences
from tfmatrix.judge.places.fused import fused_places
from tfmatrix.judge.places.origins import origin_of_growth, origin_of_nan
from tfmatrix.judge.places.traced import by_step
from tfmatrix.model.kinds import Kind
from tfmatrix.model.why import LayerDifference, Place
from tfmatrix.workflows.why.failure import Sighting
from tfmatrix.workflows.why.tracer import Trace, Tracer

NUMERIC_KINDS = (Kind.MISMATCH, Kind.NAN, Kind.DIVERGED, Kind.FLAT, Kind.UNTRAINED)
MOST_LOOPS = 3
SEEDS_TRIED = 3
NO_STEP = 10**12
"""A trace of this step is a seeded run that looks inside nothing."""
RUNNING_MEAN = "returns_a_mean"


@dataclass
class Locator:
    tracer: Tracer
    bad: Sighting
    good: Sighting | None
    """It is None unless there is a good end, and that passes."""
    places: list[Place] = field(default_factory=list)
    layers: dict[str, LayerDifference] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def locate(self) -> list[Place]:
        """The independent causes, the earliest first."""
        outcome = self.bad.outcome
        is_numeric = outcome.kind in NUMERIC_KINDS or self.bad.fails_its_own_check
        if self.bad.attempt.tests or (self.bad.failed and not is_numeric):
            return []
        self.tracer.evaluator.context.events.notice("Looking inside the script's steps.")
        if self.good:
            self._beside(self.good)
        if outcome.kind in (Kind.NAN, Kind.DIVERGED):
            self._follow_back()
        elif self.bad.fails_its_own_check and not self.good:
            self._look_for_fusion()
        return self._causes()

    def _causes(self) -> list[Place]:
        """A place that is not confirmed is told only when a failure has no better explanation."""
        confirmed = [place for place in self.places if place.confirmed]
        if confirmed or not self.bad.failed:
            return _each_once(confirmed)
        return self.places[:1]

    @property
    def _seed(self) -> int:
        return self.tracer.evaluator.plan.matrix.options.seed or 0

    def _beside(self, good: Sighting) -> None:
        self._trace_both(good, [1])
        onset = self.bad.onset
        if self.bad.failed and onset <= 2 and any(place.confirmed for place in self.places):
            return
        *loop_starts, after_training = self.bad.first_steps
        if after_training > 1:
            self._trace_both(good, [1, 2, *loop_starts[:MOST_LOOPS], onset - 1, onset, after_training])
        if self.bad.outcome.kind == Kind.MISMATCH:
            self.places += _running_mean(self.bad, good)
        is_unexplained = self.bad.failed and not any(place.confirmed for place in self.places)
        if is_unexplained and after_training > 1:
            self._after_a_compiled_step(good)

    def _after_a_compiled_step(self, good: Sighting) -> None:
        """The first step agrees when it runs eagerly. Left compiled, it may still give other weights."""
        trace = self.tracer.beside(good.cell, self.bad.cell, (2,), self._seed)
        for place in differences(trace.timeline):
            if place.stage == "update" and place.step == 1:
                text = f"{place.text} That is so only when the step is compiled, in one cell or the other."
                self.places.append(dataclasses.replace(place, text=text, confirmed=True, fused=True))

    def _trace_both(self, good: Sighting, steps: Iterable[int]) -> None:
        trace = self.tracer.beside(good.cell, self.bad.cell, _in_order(steps), self._seed)
        self.places += differences(trace.timeline)
        self.layers |= layer_differences(trace.timeline)
        self._note_gaps(trace)

    def _follow_back(self) -> None:
        """An unseeded script fails at another step each time, so a seed under which it fails is found first."""
        options = self.tracer.evaluator.plan.matrix.options
        seed = self._seed
        seen: Sighting | None = self.bad
        if options.seed is None and not options.compare:
            seed, seen = self._seed_that_fails()
        if seen is None:
            return
        trace = self.tracer.alone(seen.cell, _in_order([1, seen.onset - 2, seen.onset - 1, seen.onset]), seed)
        self._note_gaps(trace)
        origin = origin_of_nan(trace.timeline) or origin_of_growth(trace.timeline)
        self.places += _fused_in(trace)
        if origin:
            self.places.append(origin)

    def _seed_that_fails(self) -> tuple[int, Sighting | None]:
        for seed in range(SEEDS_TRIED):
            trace = self.tracer.alone(self.bad.cell, (NO_STEP,), seed)
            outcome = trace.attempt.outcome
            if outcome.kind == self.bad.outcome.kind:
                return seed, Sighting(self.bad.cell, trace.attempt, outcome, trace.timeline)
            if self._has_broken(trace):
                self._note_gaps(trace)
                return seed, None
        self.notes.append(f"It did not fail so under any of {SEEDS_TRIED} seeds. Find one that does with --seed.")
        return 0, None

    def _look_for_fusion(self) -> None:
        trace = self.tracer.alone(self.bad.cell, _in_order([1, self.bad.first_steps[-1]]), self._seed)
        self.places += _fused_in(trace)

    def _has_broken(self, trace: Trace) -> bool:
        outcome = trace.attempt.outcome
        return outcome.status != "pass" and outcome.kind not in (*NUMERIC_KINDS, self.bad.outcome.kind)

    def _note_gaps(self, trace: Trace) -> None:
        """That nothing was found means little if little was seen."""
        outcome = trace.attempt.outcome
        self.notes += [str(event["text"]) for event in trace.timeline.all("note")]
        if self._has_broken(trace):
            folder = self.tracer.evaluator.run.attempt_folder(trace.attempt.cell, trace.attempt.number)
            problem = "The script broke while tfmatrix looked inside it, which may be tfmatrix's own fault"
            self.notes.append(f"{problem}: {outcome.message} The log is in {folder}.")
        elif not trace.timeline.all("traced"):
            self.notes.append("The script ran no layer, operation or Session.run that tfmatrix can look inside.")
        if trace.is_cut_short:
            self.notes.append("The good cell had more values than may be saved, so the last were not compared.")


def _in_order(steps: Iterable[int]) -> tuple[int, ...]:
    return tuple(sorted({step for step in steps if step > 0}))


def _fused_in(trace: Trace) -> list[Place]:
    return [place for values in by_step(trace.timeline).values() for place in fused_places(values)]


def _running_mean(bad: Sighting, good: Sighting) -> list[Place]:
    """Releases differ in what `train_on_batch` returns, which no value inside a step shows."""
    loops = zip(bad.timeline.hooked_training, good.timeline.hooked_training, bad.first_steps, strict=False)
    for ours, theirs, first_step in loops:
        if (RUNNING_MEAN in ours.facts) != (RUNNING_MEAN in theirs.facts):
            side = "bad" if RUNNING_MEAN in ours.facts else "good"
            text = (
                f"In the {side} cell, train_on_batch returns a running mean of the losses so far. "
                "In the other, it returns the loss of its own batch. That does not change the weights."
            )
            return [Place("loss", first_step + 1, op="train_on_batch", line=ours.where, confirmed=True, text=text)]
    return []


def _each_once(places: Iterable[Place]) -> list[Place]:
    """A cause shows again in each later step, and in each call of its layer."""
    first: dict[tuple[object, ...], Place] = {}
    for place in sorted(places, key=lambda each: each.step):
        cause: tuple[object, ...] = (place.stage, place.layer, place.weight)
        if place.stage == "update":
            cause = (place.stage,)
        first.setdefault(cause, place)
    return list(first.values())
