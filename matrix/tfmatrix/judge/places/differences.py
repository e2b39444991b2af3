"""Where a traced cell parts from the good one.

The bad cell goes on from the good cell's value at every layer, loss and gradient. So each value that still differs was
made to differ right there, and is a cause of its own.
"""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from tfmatrix.judge.places.fused import fused_places
from tfmatrix.judge.places.traced import Traced, at_stage, by_step, innermost, rounding_among
from tfmatrix.model.timeline import Timeline
from tfmatrix.model.why import LayerDifference, Place

GRADIENT_ROUNDING = 10
"""A gradient or an update is a longer sum than a layer's result, and may differ by this many times as much."""
AT_A_CORNER = 3e-2
"""A gradient may differ by this much if rounding has put a unit on the other side of a ReLU's corner."""
ONLY_NOISE = 1e-4
"""A gradient below this share of the step's largest is zero but for rounding, as that of a bias before a norm is."""
UNREPEATABLE_OPERATIONS = ("Random", "Timestamp", "Multinomial", "TruncatedNormal", "Rng")


def differences(timeline: Timeline) -> list[Place]:
    """Those that are not `confirmed` may come from chance, or from a step that was not traced."""
    steps = by_step(timeline)
    places: list[Place] = []
    for number, values in steps.items():
        step = _Step(values, rounding_among(values))
        has_same_history = all(earlier in steps for earlier in range(1, number))
        places += step.weights_apart(has_same_history, places)
        places += step.causes()
        if has_same_history or step.began_alike:
            places += step.updates_apart()
    return places


def layer_differences(timeline: Timeline) -> dict[str, LayerDifference]:
    """The largest difference of each layer, in the order in which they ran."""
    forward: dict[str, float] = {}
    backward: dict[str, float] = {}
    for values in by_step(timeline).values():
        for value in values:
            if value.error is None or not value.layer or value.is_model:
                continue
            if value.stage in ("forward", "fused"):
                forward[value.layer] = max(value.error, forward.get(value.layer, 0))
            elif value.stage == "backward":
                backward[value.layer] = max(value.error, backward.get(value.layer, 0))
    return {layer: LayerDifference(layer, error, backward.get(layer)) for layer, error in forward.items()}


@dataclass(frozen=True)
class _Step:
    values: list[Traced]
    rounding: float

    def _apart(self, stage: str, bound: float) -> list[Traced]:
        return [value for value in at_stage(stage, self.values) if value.exceeds(bound)]

    @property
    def began_alike(self) -> bool:
        """If the weights have parted, so has what the optimizer remembers, and its updates cannot be compared."""
        return not self._apart("weight", self.rounding / 100)

    @property
    def _gradient_bound(self) -> float:
        bound = GRADIENT_ROUNDING * self.rounding
        if any(value.turns_a_corner for value in self.values):
            return max(bound, AT_A_CORNER)
        return bound

    @property
    def _random_layers(self) -> set[str]:
        return {value.layer for value in self.values if value.has_drawn}

    def weights_apart(self, has_same_history: bool, earlier: list[Place]) -> list[Place]:
        """The weight that differs most as the step begins, unless an earlier cause accounts for that."""
        apart = self._apart("weight", GRADIENT_ROUNDING * self.rounding)
        if not apart or earlier:
            return []
        furthest = max(apart, key=lambda value: value.error or 0)
        if furthest.step == 1:
            return [furthest.place("variables", f"{furthest.subject} starts from other values.")]
        before = dataclasses.replace(furthest, step=furthest.step - 1)
        if has_same_history:
            text = f"{furthest.subject} is left with other values by a step that had the same input."
            return [before.place("update", text, confirmed=True)]
        return [before.place("update", f"{furthest.subject} has moved furthest from the good cell's by then.")]

    def causes(self) -> list[Place]:
        forward = [*self._forward(), *fused_places(self.values)]
        loss = self._loss()
        if not forward and not loss:
            forward = self._bare_operation()
        backward = self._backward(forward)
        if not forward and not loss and not backward:
            backward = self._gradient()
        return [*self._input(), *self._variables(), *forward, *loss, *backward]

    def _input(self) -> list[Place]:
        batches = [value for value in self._apart("input", self.rounding) if value.comes_from_outside]
        return [batch.place("input", "The batch that reaches the model is another.") for batch in batches[:1]]

    def _variables(self) -> Iterator[Place]:
        for value in at_stage("variables", self.values):
            text = f"{value.subject} is trained in the good cell, and not in the bad one."
            if value.trained_by == "bad":
                text = f"{value.subject} is trained in the bad cell, and not in the good one."
            yield value.place("variables", text, confirmed=True)

    def _forward(self) -> Iterator[Place]:
        for value in self.values:
            if not value.exceeds(self.rounding) or value.comes_from_outside:
                continue
            if value.stage == "forward" and value.layer not in self._random_layers:
                text = f"{value.subject} gives another result from the same input and weights."
                yield self._with_operation(value.place("forward", text, confirmed=True), value.layer)
            elif value.stage == "input" and value.inside not in self._random_layers:
                yield self._between_layers(value)

    def _between_layers(self, value: Traced) -> Place:
        """The code that calls a layer has handed it another input, though all earlier layers agreed."""
        caller = self._forward_of(value.inside)
        if caller is None:
            place = value.place("input", f"{value.subject} is given another input by the script's own code.")
            return self._with_operation(place, "")
        text = f"{caller.subject} hands another value to {value.subject}, from the same input and weights."
        place = dataclasses.replace(caller, error=value.error).place("forward", text, confirmed=True)
        return self._with_operation(place, caller.layer)

    def _forward_of(self, layer: str) -> Traced | None:
        for value in at_stage("forward", self.values):
            if value.layer == layer:
                return value
        return None

    def _operations_in(self, layer: str) -> list[Traced]:
        operations = at_stage("operation", self.values)
        repeatable = [each for each in operations if not any(word in each.op for word in UNREPEATABLE_OPERATIONS)]
        return [each for each in repeatable if each.inside == layer]

    def _with_operation(self, place: Place, layer: str) -> Place:
        """Add the first of the script's operations there that differs, or that the good cell did not run."""
        for operation in self._operations_in(layer):
            if operation.error is None or operation.exceeds(self.rounding):
                return dataclasses.replace(place, op=operation.op, line=operation.line)
        return place

    def _bare_operation(self) -> list[Place]:
        """This is for a graph or a loop that has no layers."""
        for operation in self._apart("operation", self.rounding):
            if operation not in self._operations_in(operation.inside) or self._forward_of(operation.inside):
                continue
            if operation.inputs_error <= self.rounding / 100:
                text = f"{operation.subject} gives another result from the same input."
                return [operation.place("forward", text, confirmed=not operation.inputs_error)]
            return [operation.place("forward", f"{operation.subject} is the first whose result differs.")]
        return []

    def _loss(self) -> list[Place]:
        apart = self._apart("loss", self.rounding)
        if not apart:
            return []
        place = apart[0].place("loss", "The loss is another, from the same outputs and weights.", confirmed=True)
        owners = {gradient.layer for gradient in self._gradients_apart()}
        if len(owners) == 1 and "" not in owners:  # It is a term that one layer adds, such as a regularizer.
            place = dataclasses.replace(place, layer=owners.pop())
        return [self._with_operation(place, "")]

    def _backward(self, forward: list[Place]) -> list[Place]:
        """A layer that gives another result has another derivative too, which is no second cause."""
        explained = {place.layer for place in forward if not place.fused} | self._random_layers
        places = []
        for value in innermost(self._apart("backward", self._gradient_bound)):
            if value.layer not in explained:
                text = f"{value.subject} gives the same result, but sends another gradient back."
                places.append(value.place("gradient", text, confirmed=True))
        return places

    def _gradients_apart(self) -> list[Traced]:
        largest = max((value.size for value in at_stage("gradient", self.values)), default=0)
        apart = self._apart("gradient", self._gradient_bound)
        return [value for value in apart if value.size >= ONLY_NOISE * largest or not value.size]

    def _gradient(self) -> list[Place]:
        """Gradients flow backwards, so the fault lies behind the last weight that it reaches."""
        apart = self._gradients_apart()
        if not apart:
            return []
        last = apart[-1]
        text = f"The gradient of {last.subject} is another, from the same forward pass."
        has_same_pass = not self._random_layers and not self._apart("input", self.rounding)
        return [last.place("gradient", text, confirmed=has_same_pass)]

    def updates_apart(self) -> list[Place]:
        """One optimizer makes all updates, so they are one cause."""
        apart = self._apart("update", GRADIENT_ROUNDING * rounding_among([]))
        if not apart:
            return []
        furthest = max(apart, key=lambda value: value.error or 0)
        others = ""
        if len(apart) > 1:
            others = f", and of {len(apart) - 1} more"
        text = (
            f"The same gradients lead to another change of {furthest.subject}{others}. "
            "The optimizer differs, or else what the script does to the gradients before it applies them."
        )
        return [furthest.place("update", text, confirmed=True)]
