"""Watches `Session.run`. A call that updates weights is a step; the main thread's other calls are only progress."""

import operator
import re
import sys
import time
from types import ModuleType
from typing import Any, Callable, Dict, Iterator, List, NamedTuple, Optional, Tuple

from tfmatrix_probe import events, frames, graphs, imports, input_hooks, results, sessions, steps, tensors, weights

INPUTS = re.compile(r"= (IteratorGetNext\w*|QueueDequeue\w*)\(")
LOSS_NAMES = re.compile(r"loss|cost", re.I)
Path = Tuple[Any, ...]
"""The way to one fetch in the result of a call."""
KNOWN, NAMED, GUESSED = range(3)
"""How sure it is that a fetch is the loss. The lowest is the surest."""
MANY_OPERATIONS = 200
SAMPLED_STEPS = 8
harmless = events.harmless("Session.run")
tracers: List[Callable[[Any, steps.Stream, Any], None]] = []
"""Others that want to see each line's first run traced. Each gets the session, the stream and the trace."""


class _Sample(NamedTuple):
    """One traced step: how long it waited for input, and how long it took."""

    waited: float
    seconds: float


_samples: Dict[str, List[_Sample]] = {}


class _Loss(NamedTuple):
    certainty: int
    path: Path


class _Fetches:
    """What the fetches of one call do."""

    def __init__(self) -> None:
        self.updating: List[str] = []
        """The names of the operations that train."""
        self.floats: List[Tuple[Path, Any]] = []
        self.initialises = False

    def add(self, path: Path, fetch: Any, graph: graphs.Graph) -> None:
        is_an_operation = hasattr(fetch, "control_inputs")
        operation = fetch
        if not is_an_operation:
            operation = getattr(fetch, "op", None)
            if not hasattr(operation, "control_inputs"):
                return
        effect = graph.effect(operation)
        if effect.initialises:
            self.initialises = True
        if effect.trains:
            self.updating.append(operation.name)
        if is_an_operation:
            return
        dtype = getattr(fetch, "dtype", None)
        if getattr(dtype, "is_floating", False):
            self.floats.append((path, fetch))


class _Call(NamedTuple):
    stream: steps.Stream
    site: frames.Site
    loss: Optional[_Loss]
    predictions: List[Path]
    weights: Optional[weights.Watched]
    initialises: bool


def register() -> None:
    imports.on_import("tensorflow.python.client.session", _attach_session)
    imports.on_import("tensorflow.python.training.optimizer", _attach_optimizer)


@harmless
def _attach_session(module: ModuleType) -> None:
    def make_close(original: Any) -> Callable[..., Any]:
        def close(self: Any, *details: Any) -> Any:
            sessions.end_run(self)
            return original(self, *details)

        return close

    imports.wrap(module.BaseSession, "run", _watched_run)
    imports.wrap(module.BaseSession, "close", make_close)
    imports.wrap(module.Session, "__exit__", make_close)


@harmless
def _attach_optimizer(module: ModuleType) -> None:
    def make(original: Any) -> Callable[..., Any]:
        def compute_gradients(self: Any, loss: Any, *args: Any, **kwargs: Any) -> Any:
            _note_loss(loss)
            return original(self, loss, *args, **kwargs)

        return compute_gradients

    imports.wrap(module.Optimizer, "compute_gradients", make)


@harmless
def _note_loss(loss: Any) -> None:
    if not callable(loss) and not tensors.is_eager() and hasattr(loss, "graph"):
        graphs.of(loss.graph).losses.append(loss.name)


def _leaves(fetches: Any, path: Path = ()) -> Iterator[Tuple[Path, Any]]:
    if isinstance(fetches, dict):
        for key, inner in fetches.items():
            yield from _leaves(inner, (*path, key))
    elif isinstance(fetches, (list, tuple)):
        for index, inner in enumerate(fetches):
            yield from _leaves(inner, (*path, index))
    else:
        yield path, fetches


def _at(result: Any, path: Path) -> Any:
    for key in path:
        result = result[key]
    return result


@harmless
def _classify(session: Any, fetches: Any) -> Optional[_Call]:
    """A training loop fetches the same things at every step, so they are looked into once."""
    site = frames.call_site()
    listed = [fetches]
    if isinstance(fetches, (list, tuple)):
        listed = list(fetches)
    known: Dict[frames.Site, Tuple[List[Any], _Call]] = sessions.run_of(session).training_calls
    if site in known:
        before, last_call = known[site]
        if len(before) == len(listed) and all(map(operator.is_, before, listed)):
            return last_call
    call = _look_into(session, fetches, site)
    may_change_in_place = any(isinstance(each, (list, dict)) for each in listed)
    if call and call.stream.trains and not may_change_in_place:
        known[site] = listed, call
    return call


def _look_into(session: Any, fetches: Any, site: frames.Site) -> Optional[_Call]:
    graph = graphs.of(session.graph)
    found = _Fetches()
    for path, fetch in _leaves(fetches):
        if isinstance(fetch, str):
            try:
                fetch = session.graph.as_graph_element(fetch)
            except (KeyError, ValueError):
                return None  # This is the script's own mistake, which the call itself reports.
        found.add(path, fetch, graph)
    loss = _loss_among(found, graph)

    if found.updating:
        name = found.updating[0]
        if len(graph.effects) > MANY_OPERATIONS:  # This loop makes a new operation for every step.
            name = name.rstrip("0123456789")
        watched = sessions.run_of(session).loop(name, found.updating)
        return _Call(watched.stream, site, loss, predictions=[], weights=watched, initialises=False)

    if not steps.on_main_thread():
        return None  # A queue runner or a feeding thread goes on working while training is stuck.
    if found.initialises:
        sessions.end_run(session)
    stream = steps.stream("session", site, trains=False)
    if stream.count == 2:  # --steps may stop a loop that trains nothing, if nothing else could train.
        stream.may_stop = not graphs.has_updates(session.graph)
    predictions = [path for path, fetch in found.floats if graph.is_prediction(fetch)]
    return _Call(stream, site, loss, predictions, weights=None, initialises=found.initialises)


def _loss_among(fetches: _Fetches, graph: graphs.Graph) -> Optional[_Loss]:
    candidates = []
    for path, fetch in fetches.floats:
        if fetch.name in graph.losses:
            candidates.append(_Loss(KNOWN, path))
        elif LOSS_NAMES.search("%s %s" % (fetch.name, path)) and fetch.shape.ndims in (0, None):
            candidates.append(_Loss(NAMED, path))
        elif fetch.shape.ndims == 0:
            candidates.append(_Loss(GUESSED, path))
    # A scalar with no telling name is taken for the loss only when it is the one fetched beside an update.
    may_guess = fetches.updating and len(candidates) == 1 and not graph.losses
    if not may_guess:
        candidates = [each for each in candidates if each.certainty != GUESSED]
    return min(candidates, key=lambda each: each.certainty, default=None)


def _watched_run(original: Any) -> Callable[..., Any]:
    def run(self: Any, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        steps.process.has_session = True
        call = None
        if not steps.thread.covered:
            call = _classify(self, fetches)
        if call is None:
            return original(self, fetches, feed_dict, options, run_metadata)

        stream = call.stream
        samples = _samples.setdefault(stream.id, [])
        is_sampled = stream.trains and len(samples) < SAMPLED_STEPS and stream.is_slow_enough_to_sample()
        is_for_tracers = tracers and not stream.count
        is_traced = (is_sampled or is_for_tracers) and not _asks_for_a_trace(options)
        if is_traced:
            options, run_metadata = _with_trace(options, run_metadata)

        began = time.perf_counter()
        try:
            result = original(self, fetches, feed_dict, options, run_metadata)
        except sys.modules["tensorflow.python.framework.errors_impl"].OutOfRangeError:
            input_hooks.end_pass(call.site)
            raise
        if is_traced:
            seconds = time.perf_counter() - began
            _read_trace(self, stream, run_metadata, seconds, is_sampled)
        _record(self, call, result, began, bool(feed_dict))
        return result

    return run


def _asks_for_a_trace(options: Any) -> bool:
    return bool(options and options.trace_level)


def _with_trace(options: Any, run_metadata: Any) -> Tuple[Any, Any]:
    """The script's options and metadata, or new ones, made ready for a trace."""
    config = sys.modules["tensorflow.core.protobuf.config_pb2"]
    tracing = config.RunOptions(trace_level=config.RunOptions.SOFTWARE_TRACE)
    if options is not None:
        tracing.MergeFrom(options)
    if run_metadata is None:
        run_metadata = config.RunMetadata()
    return tracing, run_metadata


@harmless
def _record(session: Any, call: _Call, result: Any, began: float, is_fed: bool) -> None:
    stream = call.stream
    input_hooks.count_batch(call.site)
    loss = None
    is_guessed = False
    if call.loss:
        loss = tensors.scalar(_at(result, call.loss.path))
        is_guessed = call.loss.certainty == GUESSED

    previous = steps.thread.last_call_ended
    if stream.trains and is_fed and previous:  # What Python does between fed steps is to prepare the next one's input.
        stream.step(loss, previous, waited=began - previous, may_rise=is_guessed)
    else:
        stream.step(loss, began, may_rise=is_guessed)

    if call.weights:
        call.weights.look_if_due(loss)
    elif call.initialises:
        sessions.run_of(session).note_initial_weights()
    elif call.loss or call.predictions:
        model = sessions.run_of(session).id
        results.loss(model, "evaluation", loss, call.site)
        predictions = [_at(result, path) for path in call.predictions]
        results.predictions(model, predictions, call.site)
    if stream.trains or is_fed:
        steps.thread.last_call_ended = time.perf_counter()


@harmless
def _read_trace(session: Any, stream: steps.Stream, metadata: Any, seconds: float, is_sampled: bool) -> None:
    for tracer in tracers:
        tracer(session, stream, metadata)
    if not is_sampled:
        return
    waits = _waits_for_input(metadata)
    samples = _samples[stream.id]
    samples.append(_Sample(max(waits, default=0.0), seconds))
    if len(samples) == SAMPLED_STEPS and waits:
        waited = sum(sample.waited for sample in samples)
        total = sum(sample.seconds for sample in samples)
        events.emit("input", id=stream.id, waited=waited, seconds=total, steps=SAMPLED_STEPS)


def _waits_for_input(metadata: Any) -> List[float]:
    waits = []
    for device in metadata.step_stats.dev_stats:
        for node in device.node_stats:
            if INPUTS.search(node.timeline_label):
                waits.append(node.all_end_rel_micros / 1e6)
    return waits
