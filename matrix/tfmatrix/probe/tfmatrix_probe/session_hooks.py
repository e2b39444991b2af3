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
"""How sure it is that a fetch is the loss."""
MANY_OPERATIONS = 200
SAMPLED_STEPS = 8
harmless = events.harmless("Session.run")
tracers: List[Callable[[Any, steps.Stream, Any], None]] = []
"""Others that want to see each line's first run traced. Each gets the session, the stream and the trace."""
_samples: Dict[str, List[Tuple[float, float]]] = {}


class _Call(NamedTuple):
    stream: steps.Stream
    site: frames.Site
    loss: Optional[Tuple[int, Path]]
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

    imports.wrap(module.BaseSession, "run", _run)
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
    if isinstance(fetches, (list, tuple, dict)):
        for key, inner in fetches.items() if isinstance(fetches, dict) else enumerate(fetches):
            yield from _leaves(inner, (*path, key))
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
    listed = list(fetches) if isinstance(fetches, (list, tuple)) else [fetches]
    known: Dict[frames.Site, Tuple[List[Any], _Call]] = sessions.run_of(session).training_calls
    if site in known:
        before, last_call = known[site]
        if len(before) == len(listed) and all(map(operator.is_, before, listed)):
            return last_call
    call = _look_into(session, fetches, site)
    is_flat = not any(isinstance(each, (list, dict)) for each in listed)  # what is nested may change in place
    if call and call.stream.trains and is_flat:
        known[site] = listed, call
    return call


def _look_into(session: Any, fetches: Any, site: frames.Site) -> Optional[_Call]:
    graph = graphs.of(session.graph)
    updating, floats, initialises = [], [], False
    for path, fetch in _leaves(fetches):
        if isinstance(fetch, str):
            try:
                fetch = session.graph.as_graph_element(fetch)
            except (KeyError, ValueError):
                return None  # the script's own mistake, which the call itself reports
        operation: Any = fetch if hasattr(fetch, "control_inputs") else getattr(fetch, "op", None)
        if not hasattr(operation, "control_inputs"):
            continue
        effect = graph.effect(operation)
        initialises |= effect.initialises
        if effect.trains:
            updating.append(operation.name)
        if fetch is not operation and getattr(getattr(fetch, "dtype", None), "is_floating", False):
            floats.append((path, fetch))
    loss = _loss_among(floats, graph, trains=bool(updating))
    if updating:
        name = updating[0]
        if len(graph.effects) > MANY_OPERATIONS:  # a loop that makes a new operation for every step
            name = name.rstrip("0123456789")
        watched = sessions.run_of(session).loop(name, updating)
        return _Call(watched.stream, site, loss, [], watched, False)
    if not steps.on_main_thread():
        return None  # a queue runner or a feeding thread, which goes on working while training is stuck
    if initialises:
        sessions.end_run(session)
    stream = steps.stream("session", site, trains=False)
    if stream.count == 2:  # --steps may stop a loop that trains nothing, if nothing else could train
        stream.may_stop = not any(graphs.UPDATES.match(each.type) for each in session.graph.get_operations())
    predictions = [path for path, fetch in floats if graph.is_prediction(fetch)]
    return _Call(stream, site, loss, predictions, None, initialises)


def _loss_among(floats: List[Tuple[Path, Any]], graph: graphs.Graph, trains: bool) -> Optional[Tuple[int, Path]]:
    candidates = []
    for path, fetch in floats:
        if fetch.name in graph.losses:
            candidates.append((KNOWN, path))
        elif LOSS_NAMES.search("%s %s" % (fetch.name, path)) and fetch.shape.ndims in (0, None):
            candidates.append((NAMED, path))
        elif fetch.shape.ndims == 0:
            candidates.append((GUESSED, path))
    # A scalar with no telling name is taken for the loss only when it is the one fetched beside an update.
    if not (trains and len(candidates) == 1 and not graph.losses):
        candidates = [each for each in candidates if each[0] < GUESSED]
    return min(candidates, key=lambda each: each[0], default=None)


def _run(original: Any) -> Callable[..., Any]:
    def run(self: Any, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        steps.has_session[0] = True
        call = None if steps.thread.covered else _classify(self, fetches)
        if call is None:
            return original(self, fetches, feed_dict, options, run_metadata)
        stream = call.stream
        samples = _samples.setdefault(stream.id, [])
        sampling = stream.trains and len(samples) < SAMPLED_STEPS and stream.is_slow_enough_to_sample()
        traced = (sampling or (tracers and not stream.count)) and not (options and options.trace_level)
        if traced:
            config = sys.modules["tensorflow.core.protobuf.config_pb2"]
            given, options = options, config.RunOptions(trace_level=config.RunOptions.SOFTWARE_TRACE)
            if given is not None:
                options.MergeFrom(given)
            run_metadata = config.RunMetadata() if run_metadata is None else run_metadata
        began = time.perf_counter()
        try:
            result = original(self, fetches, feed_dict, options, run_metadata)
        except sys.modules["tensorflow.python.framework.errors_impl"].OutOfRangeError:
            input_hooks.end_pass(call.site)
            raise
        if traced:
            _read_trace(self, stream, run_metadata, time.perf_counter() - began, sampling)
        _record(self, call, result, began, bool(feed_dict))
        return result

    return run


@harmless
def _record(session: Any, call: _Call, result: Any, began: float, fed: bool) -> None:
    stream = call.stream
    input_hooks.count_batch(call.site)
    loss = tensors.scalar(_at(result, call.loss[1])) if call.loss else None
    guessed = bool(call.loss and call.loss[0] == GUESSED)
    previous = steps.thread.last_call_ended
    if stream.trains and fed and previous:  # what Python does between fed steps is preparing the next one's input
        stream.step(loss, previous, waited=began - previous, may_rise=guessed)
    else:
        stream.step(loss, began, may_rise=guessed)
    if call.weights:
        call.weights.look_if_due(loss)
    elif call.initialises:
        sessions.run_of(session).note_initial_weights()
    elif call.loss or call.predictions:
        model = sessions.run_of(session).id
        results.loss(model, "evaluation", loss, call.site)
        results.predictions(model, [_at(result, path) for path in call.predictions], call.site)
    if stream.trains or fed:
        steps.thread.last_call_ended = time.perf_counter()


@harmless
def _read_trace(session: Any, stream: steps.Stream, metadata: Any, seconds: float, sampling: bool) -> None:
    for tracer in tracers:
        tracer(session, stream, metadata)
    if sampling:
        nodes = (node for device in metadata.step_stats.dev_stats for node in device.node_stats)
        waits = [node.all_end_rel_micros / 1e6 for node in nodes if INPUTS.search(node.timeline_label)]
        samples = _samples[stream.id]
        samples.append((max(waits, default=0.0), seconds))
        if len(samples) == SAMPLED_STEPS and waits:
            waited, total = map(sum, zip(*samples))
            events.emit("input", id=stream.id, waited=waited, seconds=total, steps=SAMPLED_STEPS)
