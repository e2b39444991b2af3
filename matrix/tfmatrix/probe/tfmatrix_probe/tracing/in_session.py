"""Traces one call of `Session.run`, by fetching each tensor that leads to the loss or to the call's result."""

import re
from types import ModuleType
from typing import Any, Callable, Dict, List, Set

from tfmatrix_probe import frames, graphs, imports, steps
from tfmatrix_probe.tracing import exchange, fused, gradients, operations, values, window
from tfmatrix_probe.tracing.layers import Owner

MOST_OPERATIONS = 3000
GIVES_INPUT = re.compile(r"Placeholder$|IteratorGetNext|QueueDequeue")
DRAWS = re.compile(r"Random|Multinomial|TruncatedNormal")
UNREPORTED = ("Const", "Identity", "ReadVariableOp", "VariableV2", "Shape")
_gradients: Dict[Any, Any] = {}
"""The gradient that an optimizer was given for each variable, by the variable's operation."""


@window.harmless
def attach(module: ModuleType) -> None:
    imports.wrap_again(module.BaseSession, "run", _traced_run)
    imports.on_import("tensorflow.python.training.optimizer", _attach_optimizer)


def _attach_optimizer(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def apply_gradients(self: Any, grads_and_vars: Any, *args: Any, **kwargs: Any) -> Any:
            pairs = list(grads_and_vars)
            if not window.is_eager():
                _gradients.update((variable.op, gradient) for gradient, variable in pairs)
            return original(self, pairs, *args, **kwargs)

        return apply_gradients

    imports.wrap_again(module.Optimizer, "apply_gradients", make)


def _traced_run(original: Any) -> Callable[..., Any]:
    def run(self: Any, fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> Any:
        if steps.thread.covered or not window.is_listening():
            return original(self, fetches, feed_dict, *args, **kwargs)
        window.begin_pass()
        call = None
        if window.is_open():
            call = _before(self, fetches, feed_dict)
        if call is None:
            return original(self, fetches, feed_dict, *args, **kwargs)
        window.state.held_step = window.step()
        try:
            result = original(self, fetches, call.feeds, *args, **kwargs)
            call.meet_updates()
        finally:
            window.state.held_step = None
        return result

    return run


@window.harmless
def _before(session: Any, fetches: Any, feed_dict: Any) -> Any:
    graph = session.graph
    asked = [graph.as_graph_element(fetch) for fetch in values.leaves(fetches) if _is_plain(fetch)]
    known = graphs.of(graph)
    effects = [known.effect(getattr(each, "op", each)) for each in asked]
    updates = [update for effect in effects for update in effect.updates]
    targets = [each for each in asked if hasattr(each, "dtype") and not known.effect(each.op).trains]
    if updates:
        targets += [graph.get_tensor_by_name(name) for name in known.losses[:1]]
    elif not targets or not window.is_an_early_call("session"):
        return None
    trained, _ = graphs.trained_variables(graph, updates)
    with window.paused():
        return _Call(session, feed_dict or {}, targets, trained)


def _is_plain(fetch: Any) -> bool:
    return isinstance(fetch, str) or type(fetch).__name__ in ("Tensor", "SymbolicTensor", "Operation")


class _Call:
    """Making one traces the forward pass and the gradients. The script's own call then follows, with `feeds`."""

    def __init__(self, session: Any, feed_dict: Any, targets: List[Any], trained: List[Any]) -> None:
        self._session = session
        self._number = window.nth("session")
        self._trained = trained
        self.feeds = dict(feed_dict)
        self._fed = {getattr(key, "name", key) for key in feed_dict}
        self._adopt_weights()
        tensors = _tensors_behind(targets, self._fed)
        self._meet_sources(tensors)
        self._meet_forward(tensors, targets)
        self._before = session.run(trained) if trained else []
        self._meet_gradients()

    def _owner(self, variable: Any) -> Owner:
        layer, _, weight = variable.op.name.rpartition("/")
        facts = {"layer": layer, "weight": weight, "line": operations.line_of(variable.op)}
        return Owner(variable.op.name, facts)

    def _adopt_weights(self) -> None:
        variables = self._session.graph.get_collection("trainable_variables")
        if not variables:
            return
        for variable, ours in zip(variables, self._session.run(variables)):
            owner = self._owner(variable)
            theirs = exchange.theirs((self._number, owner.key), ours)
            exchange.report("weight", ours, exchange.error_between(ours, theirs), **owner.facts)
            if exchange.can_stand_in(theirs, ours):
                self._session.run(variable.initializer, {variable.initializer.inputs[1]: theirs})

    def _meet_sources(self, tensors: List[Any]) -> None:
        """Batches and random numbers are taken once, and fed to each later run."""
        sources = []
        for tensor in tensors:
            if tensor.name in self._fed or GIVES_INPUT.match(tensor.op.type) or DRAWS.match(tensor.op.type):
                sources.append(tensor)
        if not sources:
            return
        for tensor, value in zip(sources, self._session.run(sources, self.feeds)):
            ours = exchange.as_array(value)
            if ours is None:
                continue
            theirs = exchange.theirs((self._number, tensor.name, "source"), ours)
            if not DRAWS.match(tensor.op.type):
                line = frames.where(frames.call_site())
                exchange.report("input", ours, exchange.error_between(ours, theirs), line=line)
            self._feed(tensor, theirs if exchange.can_stand_in(theirs, ours) else ours)

    def _feed(self, tensor: Any, value: Any) -> None:
        self.feeds.pop(tensor.name, None)
        self.feeds[tensor] = value

    def _meet_forward(self, tensors: List[Any], targets: List[Any]) -> None:
        ours = dict(zip(tensors, map(exchange.as_array, self._session.run(tensors, self.feeds))))
        tensors = [tensor for tensor in tensors if ours[tensor] is not None]
        theirs = {
            tensor: exchange.theirs((self._number, tensor.name, tensor.op.type[:3]), ours[tensor]) for tensor in tensors
        }
        errors = {tensor: exchange.error_between(ours[tensor], theirs[tensor]) for tensor in tensors}
        computed = [tensor for tensor in tensors if tensor.op.type not in UNREPORTED and tensor not in self.feeds]
        for tensor in computed:
            inputs = [each for each in tensor.op.inputs if each in errors]
            facts = fused.facts_of(tensor.op)
            facts["parents"] = tensor.op.name.split("/")[:-1][:1]
            facts["inputs_error"] = max([errors[each] or 0.0 for each in inputs] + [0.0])
            facts["inputs_finite"] = all(exchange.is_finite(ours[each]) for each in inputs)
            exchange.report("operation", ours[tensor], errors[tensor], precision=tensor.dtype.name, **facts)
        if exchange.side() != "good" and not window.state.has_seen_a_difference:
            self._look_at_fused(computed, ours, [each for each in targets if each in theirs])

    def _look_at_fused(self, computed: List[Any], plain: Dict[Any, Any], targets: List[Any]) -> None:
        """A tensor that is fetched cannot be fused away, so `plain` has the values of the unfused graph."""

        def error_of(tensor: Any) -> float:
            rounding = fused.ROUNDING.get(tensor.dtype.name, exchange.NOTICEABLE)
            return fused.error_beyond_rounding(self._session.run(tensor, self.feeds), plain[tensor], rounding)

        if not any(map(error_of, targets)):
            return
        apart = fused.first_apart(len(computed), lambda cut: error_of(computed[cut]))
        if apart:
            cut, error = apart
            exchange.report_fused(error=error, **fused.facts_of(computed[cut].op))

    def _meet_gradients(self) -> None:
        if not self._trained:
            return
        gradients.meet_the_set(self._number, [self._owner(variable) for variable in self._trained])
        variables = [each for each in self._trained if _gradients.get(each.op) is not None]
        tensors = [getattr(_gradients[each.op], "values", _gradients[each.op]) for each in variables]
        if not tensors:
            return
        for variable, tensor, ours in zip(variables, tensors, self._session.run(tensors, self.feeds)):
            owner = self._owner(variable)
            theirs = exchange.theirs((self._number, owner.key, "gradient"), ours)
            exchange.report("gradient", ours, gradients.error_of_gradient(ours, theirs), **owner.facts)
            if exchange.can_stand_in(theirs, ours) and tensor.graph.is_feedable(tensor):
                self._feed(tensor, theirs)

    @window.harmless
    def meet_updates(self) -> None:
        if not self._trained:
            return
        with window.paused():
            for variable, old, new in zip(self._trained, self._before, self._session.run(self._trained)):
                owner = self._owner(variable)
                gradients.meet_update((self._number, owner.key), old, new, owner)


def _tensors_behind(targets: List[Any], fed: Set[str]) -> List[Any]:
    """The numeric tensors that the targets are made from, in the order in which they were made."""
    found: Dict[str, Any] = {}
    pending = list(targets)
    while pending and len(found) < MOST_OPERATIONS:
        tensor = pending.pop()
        if tensor.name in found:
            continue
        found[tensor.name] = tensor
        is_a_source = tensor.name in fed or GIVES_INPUT.match(tensor.op.type)
        if not is_a_source:
            pending += tensor.op.inputs
    can_be_fetched = filter(_can_be_fetched, found.values())
    return sorted(can_be_fetched, key=lambda tensor: (tensor.op._id, tensor.value_index))


def _can_be_fetched(tensor: Any) -> bool:
    """What lies inside a loop or a branch has no single value."""
    dtype = tensor.dtype
    is_numeric = dtype.is_floating or dtype.is_integer or dtype.is_bool
    is_in_control_flow = tensor.op._get_control_flow_context() is not None or tensor.op.type in ("Switch", "RefSwitch")
    return bool(is_numeric and not is_in_control_flow and tensor.graph.is_fetchable(tensor))
