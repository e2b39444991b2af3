"""Watches `Session.run`. A call that updates weights is a step; the main thread's other calls are only progress."""

import re
import sys
import time
import weakref
from types import ModuleType
from typing import Any, Callable, Dict, Iterator, List, Optional, Tuple

from tfmatrix_probe import events, frames, imports, steps, weights

UPDATES = re.compile(r"(Resource)?(Sparse)?Apply|AssignSub|(Resource)?Scatter(Sub|Add)")
INPUTS = re.compile(r"= (IteratorGetNext\w*|QueueDequeue\w*)\(")
LOSS_NAMES = re.compile(r"loss|cost", re.I)
Loss = Tuple[int, Tuple[Any, ...]]
"""How doubtful it is that a fetch is the loss, and the path to it in the result."""
GUESSED = 2
MANY_OPERATIONS = 200
SAMPLED_STEPS = 8
harmless = events.harmless("Session.run")
tracers: List[Callable[[Any], bool]] = []
"""Others that want to see traced runs. Each returns whether it still does."""


class _Graph:
    def __init__(self) -> None:
        self.updates: Dict[str, bool] = {}
        self.losses: List[str] = []


_graphs: "weakref.WeakKeyDictionary[Any, _Graph]" = weakref.WeakKeyDictionary()
_trained: "weakref.WeakKeyDictionary[Any, steps.Stream]" = weakref.WeakKeyDictionary()
_samples: Dict[str, List[Tuple[float, float]]] = {}


def register() -> None:
    imports.after["tensorflow.python.client.session"] = [_attach_session]
    imports.after["tensorflow.python.training.optimizer"] = [_attach_optimizer]


@harmless
def _attach_session(module: ModuleType) -> None:
    def make_close(original: Any) -> Callable[..., Any]:
        def close(self: Any) -> Any:
            _check_weights(self)
            return original(self)

        return close

    def make_exit(original: Any) -> Callable[..., Any]:
        def leave(self: Any, *details: Any) -> Any:
            _check_weights(self)
            return original(self, *details)

        return leave

    imports.wrap(module.BaseSession, "run", _run)
    imports.wrap(module.BaseSession, "close", make_close)
    imports.wrap(module.Session, "__exit__", make_exit)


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
    if not callable(loss) and not weights.is_eager() and hasattr(loss, "graph"):
        _graphs.setdefault(loss.graph, _Graph()).losses.append(loss.name)


def _leaves(fetches: Any, path: Tuple[Any, ...] = ()) -> Iterator[Tuple[Tuple[Any, ...], Any]]:
    if isinstance(fetches, (list, tuple, dict)):
        for key, inner in fetches.items() if isinstance(fetches, dict) else enumerate(fetches):
            yield from _leaves(inner, (*path, key))
    else:
        yield path, fetches


def _updates_weights(operation: Any, depth: int = 5) -> bool:
    if UPDATES.match(operation.type):
        return True
    before = list(operation.control_inputs)
    if operation.type == "Identity":
        before += [tensor.op for tensor in operation.inputs]
    return depth > 0 and any(_updates_weights(each, depth - 1) for each in before)


@harmless
def _classify(session: Any, fetches: Any) -> Optional[Tuple[steps.Stream, Optional[Loss]]]:
    """The call's stream, and its loss."""
    graph = _graphs.get(session.graph) or _graphs.setdefault(session.graph, _Graph())
    updating, candidates = [], []
    for path, fetch in _leaves(fetches):
        if isinstance(fetch, str):
            try:
                fetch = session.graph.as_graph_element(fetch)
            except (KeyError, ValueError):
                return None  # the script's own mistake, which the call itself reports
        operation = fetch if hasattr(fetch, "control_inputs") else getattr(fetch, "op", None)
        if not hasattr(operation, "control_inputs"):
            continue
        assert operation is not None
        if operation.name not in graph.updates:
            listed = any(each is operation for each in session.graph.get_collection("train_op"))
            graph.updates[operation.name] = listed or _updates_weights(operation)
        if graph.updates[operation.name]:
            updating.append(operation.name)
        if fetch is not operation and getattr(getattr(fetch, "dtype", None), "is_floating", False):
            if fetch.name in graph.losses:
                candidates.append((0, path))
            elif LOSS_NAMES.search("%s %s" % (fetch.name, path)) and fetch.shape.ndims in (0, None):
                candidates.append((1, path))
            elif fetch.shape.ndims == 0:
                candidates.append((GUESSED, path))
    if not updating and not steps.on_main_thread():
        return None  # a queue runner or a feeding thread, which goes on working while training is stuck
    # A scalar with no telling name is taken for the loss only when it is the one fetched beside an update.
    if not (updating and len(candidates) == 1 and not graph.losses):
        candidates = [each for each in candidates if each[0] < GUESSED]
    key: Any = (id(graph), updating[0]) if updating else frames.call_site()
    if updating and len(graph.updates) > MANY_OPERATIONS:  # a loop that makes a new operation for every step
        key = id(graph), updating[0].rstrip("0123456789")
    stream = steps.stream("session", key, trains=bool(updating))
    if updating and session not in _trained:
        _trained[session] = stream
        held = weakref.ref(session)
        steps.final_checks.append(lambda: _check_weights(held()))
    elif not updating and stream.count == 2:  # --steps may stop a loop that trains nothing, if nothing else trains
        stream.may_stop = not any(UPDATES.match(each.type) for each in session.graph.get_operations())
    return stream, min(candidates, key=lambda each: each[0], default=None)


def _run(original: Any) -> Callable[..., Any]:
    def run(self: Any, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None) -> Any:
        found = None if steps.thread.covered else _classify(self, fetches)
        if found is None:
            return original(self, fetches, feed_dict, options, run_metadata)
        stream, fetched = found
        samples = _samples.setdefault(stream.id, [])
        sampling = stream.trains and len(samples) < SAMPLED_STEPS and stream.is_slow_enough_to_sample()
        traced = (sampling or (tracers and stream.count < 3)) and not (options and options.trace_level)
        if traced:
            config = sys.modules["tensorflow.core.protobuf.config_pb2"]
            given, options = options, config.RunOptions(trace_level=config.RunOptions.SOFTWARE_TRACE)
            if given is not None:
                options.MergeFrom(given)
            run_metadata = config.RunMetadata() if run_metadata is None else run_metadata
        began = time.perf_counter()
        result = original(self, fetches, feed_dict, options, run_metadata)
        if traced:
            _read_trace(stream, run_metadata, time.perf_counter() - began, sampling)
        _record(stream, result, fetched, began, bool(feed_dict))
        return result

    return run


@harmless
def _record(stream: steps.Stream, result: Any, fetched: Optional[Loss], began: float, fed: bool) -> None:
    for key in fetched[1] if fetched else ():
        result = result[key]
    loss = weights.scalar(result) if fetched else None
    guessed = bool(fetched and fetched[0] == GUESSED)
    previous = steps.thread.last_call_ended
    if stream.trains and fed and previous:  # what Python does between fed steps is preparing the next one's input
        stream.step(loss, previous, waited=began - previous, may_rise=guessed)
    else:
        stream.step(loss, began, may_rise=guessed)
    if stream.trains or fed:
        steps.thread.last_call_ended = time.perf_counter()


@harmless
def _read_trace(stream: steps.Stream, metadata: Any, seconds: float, sampling: bool) -> None:
    tracers[:] = [tracer for tracer in tracers if tracer(metadata)]
    if sampling:
        nodes = (node for device in metadata.step_stats.dev_stats for node in device.node_stats)
        waits = [node.all_end_rel_micros / 1e6 for node in nodes if INPUTS.search(node.timeline_label)]
        samples = _samples[stream.id]
        samples.append((max(waits, default=0.0), seconds))
        if len(samples) == SAMPLED_STEPS and waits:
            waited, total = map(sum, zip(*samples))
            events.emit("input", id=stream.id, waited=waited, seconds=total, steps=SAMPLED_STEPS)


@harmless
def _check_weights(session: Any) -> None:
    stream = None if session is None else _trained.pop(session, None)
    if stream is None or session._closed:
        return
    variables = session.graph.get_collection("trainable_variables")
    steps.thread.covered += 1
    try:
        values = session.run(variables)
    except sys.modules["tensorflow.python.framework.errors_impl"].OpError:
        return  # some were never initialised
    finally:
        steps.thread.covered -= 1
    weights.report(variables, values, stream.count)
