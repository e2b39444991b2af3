"""Whether one cell's numbers agree with another's: its weights, losses and steps, and then its results and prints."""

from collections import Counter
from dataclasses import dataclass, field

from tfmatrix.judge import arrays, loss_gaps, prints
from tfmatrix.judge.findings import fault
from tfmatrix.judge.leeway import Leeway
from tfmatrix.judge.reported import Controls, Reported
from tfmatrix.judge.tolerance import ROUNDING, Tolerance, has_draws
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.timeline import ProbeEvent, Stream
from tfmatrix.util import units

MOST_WEIGHTS_NAMED = 3


@dataclass(frozen=True)
class Agreement:
    mismatch: Outcome | None = None
    drift: str = ""
    """A note on losses that parted in a way that accuses nobody."""
    rests_on_chance: bool = False
    """The losses differ, but by no more than other runs of the reference do."""
    holds_for_any_seed: bool = False
    is_settled: bool = False
    """No further control could explain the mismatch."""


def common_ground(ours: Reported, theirs: Reported) -> list[str]:
    """What both cells gave, in words. With nothing, there is nothing to compare."""
    exact = Tolerance(0, 0)
    loops = zip(ours.timeline.loss_streams, theirs.timeline.loss_streams, strict=False)
    counts = {
        "loss value": sum(len(loss_gaps.pairs_of(our_loop, their_loop, exact)) for our_loop, their_loop in loops),
        "array": len(ours.arrays.keys() & theirs.arrays.keys()),
        "printed number": sum(1 for _ in prints.pairs(ours, theirs)),
    }
    return [units.plural(count, noun) for noun, count in counts.items() if count]


def agreement(
    ours: Reported, theirs: Reported, tolerance: Tolerance, name: str, controls: Controls | None = None
) -> Agreement:
    """`name` is the reference's, for messages.

    Once two runs have parted for an innocent reason, all that is left to compare is where their losses end.
    """
    return _Comparison(ours, theirs, controls or Controls(theirs), tolerance, name).run()


@dataclass
class _Comparison:
    ours: Reported
    theirs: Reported
    controls: Controls
    tolerance: Tolerance
    name: str
    drift: str = ""
    rests_on_chance: bool = False
    is_settled: bool = False
    leeway: Leeway = field(init=False)

    def run(self) -> Agreement:
        self.leeway = Leeway(ROUNDING.get(self.tolerance.precision, 0))
        both = (self.ours, self.theirs, self.controls, self.tolerance, self.leeway, self.name)
        if other_weights := self._other_weights():
            return Agreement(other_weights, holds_for_any_seed=True)
        mismatch = (
            self._other_losses()
            or self._other_step_counts()
            or arrays.first_mismatch(*both)
            or prints.first_mismatch(*both)
        )
        if mismatch:
            return Agreement(mismatch, is_settled=self.is_settled)
        return Agreement(None, self.drift, self.rests_on_chance)

    def _other_weights(self) -> Outcome | None:
        """Releases name weights differently, so they are told apart by their shapes."""
        our_loops = self.ours.timeline.all("trainable")
        their_loops = self.theirs.timeline.all("trainable")
        for our_loop, their_loop in zip(our_loops, their_loops, strict=False):
            if untrained := _only_in(their_loop, our_loop):
                return fault(Kind.MISMATCH, f"It does not train {untrained}, which is trained in {self.name}.", 1)
            if extra := _only_in(our_loop, their_loop):
                return fault(Kind.MISMATCH, f"It trains {extra}, which is not trained in {self.name}.", 1)
        return None

    def _other_losses(self) -> Outcome | None:
        loops = zip(self.ours.timeline.loss_streams, self.theirs.timeline.loss_streams, strict=False)
        for number, (our_loop, their_loop) in enumerate(loops):
            mismatch = self._other_losses_of(number, our_loop, their_loop)
            if mismatch:
                return mismatch
        return None

    def _other_losses_of(self, number: int, our_loop: Stream, their_loop: Stream) -> Outcome | None:
        pairs = loss_gaps.pairs_of(our_loop, their_loop, self.tolerance)
        self.leeway.gaps += [(pair.step.time, pair.share) for pair in pairs]
        apart = loss_gaps.first_apart(pairs)
        if apart is None:
            return None
        step = pairs[apart].step
        controls = self._control_pairs(number)

        text = ""
        if self.leeway.parted_at > step.time:
            beyond = loss_gaps.first_beyond_the_spread(pairs, controls)
            may_draw = has_draws(self.ours.timeline, self.theirs.timeline)
            if number == 0 and not may_draw and loss_gaps.differs_before_any_update(pairs, controls):
                beyond = 0
                self.is_settled = True
            if self.tolerance.precision and loss_gaps.is_drift(pairs, apart):
                self.drift = _describe_drift(step.number, self.name)
            elif beyond is None:
                self.rests_on_chance = True
                text = loss_gaps.unlike_mean(pairs, controls, self.name)
            else:
                pair = pairs[beyond]
                step = pair.step
                text = f"The loss at step {step.number} is {pair.ours:.6g}, and {pair.theirs:.6g} in {self.name}."
        text = text or loss_gaps.unlike_ending(pairs, controls, self.name)
        if text:
            return fault(Kind.MISMATCH, text, step.number, our_loop.where)
        self.leeway.parted_at = min(self.leeway.parted_at, step.time)
        return None

    def _control_pairs(self, number: int) -> list[list[loss_gaps.Pair]]:
        found = []
        for run in self.controls.runs:
            loops = list(zip(run.timeline.loss_streams, self.controls.first.timeline.loss_streams, strict=False))
            if number < len(loops):
                found.append(loss_gaps.pairs_of(*loops[number], self.tolerance))
        return [pairs for pairs in found if pairs]

    def _other_step_counts(self) -> Outcome | None:
        """Runs that have parted may stop early at different steps, and so may runs that go by the clock."""
        ours = _step_counts(self.ours)
        theirs = _step_counts(self.theirs)
        have_parted = self.drift or self.rests_on_chance
        is_unsteady = any(_step_counts(run) != _step_counts(self.controls.first) for run in self.controls.runs)
        if ours is None or theirs is None or have_parted or is_unsteady:
            return None
        for our_count, their_count in zip(ours, theirs, strict=False):
            if our_count != their_count:
                text = f"It trains for {units.plural(our_count, 'step')}, and for {their_count:,} in {self.name}."
                return fault(Kind.MISMATCH, text, min(our_count, their_count) + 1)
        return None


def _step_counts(reported: Reported) -> list[int] | None:
    """None if tfmatrix cut the run short, or did not see each step by itself."""
    loops = reported.timeline.training
    if not reported.timeline.last("end") or any(len(loop.steps) != loop.count for loop in loops):
        return None
    return [loop.count for loop in loops]


def _only_in(loop: ProbeEvent, other: ProbeEvent) -> str:
    """The weights of one loop that have no twin in the other, in words."""
    unclaimed = Counter(tuple(shape) for _, shape in other["weights"])
    names = []
    for name, shape in loop["weights"]:
        unclaimed[tuple(shape)] -= 1
        if unclaimed[tuple(shape)] < 0:
            names.append(f"{name.removesuffix(':0')} of shape {tuple(shape)}")
    if len(names) > MOST_WEIGHTS_NAMED:
        return f"{names[0]} and {len(names) - 1} more weights"
    return " and ".join(names)


def _describe_drift(step: int, name: str) -> str:
    return (
        f"The loss follows {name} up to step {step - 1:,}, and then drifts, as rounding makes training do. "
        "From there on, only the level at which it ends was compared."
    )
