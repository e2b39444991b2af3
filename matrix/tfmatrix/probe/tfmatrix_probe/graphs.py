"""What the operations of a TensorFlow 1 graph do: which update weights, which initialise them, which is the loss."""

import re
import weakref
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Tuple

OPTIMIZERS = re.compile(r"(Resource)?(Sparse)?Apply")
UPDATES = re.compile(r"(Resource)?(Sparse)?Apply|AssignSub|(Resource)?Scatter(Sub|Add)")
ASSIGNMENTS = ("Assign", "AssignAdd", "AssignVariableOp", "AssignAddVariableOp")
VARIABLES = ("VariableV2", "VarHandleOp")
CROSS_ENTROPY = re.compile(r"logistic_loss|cross_?entropy", re.I)


class Effect(NamedTuple):
    """What running one operation does."""

    trains: bool
    updates: List[Any]
    """The operations by which it writes to variables."""
    initialises: bool


class Graph:
    def __init__(self) -> None:
        self.effects: Dict[str, Effect] = {}
        self.losses: List[str] = []
        """The names of the tensors that an optimizer was set up to minimise."""
        self._predictions: Dict[str, bool] = {}

    def effect(self, operation: Any) -> Effect:
        if operation.name not in self.effects:
            graph = operation.graph
            reached = _reach(operation, _run_before, depth=5)
            updates = [each for each in reached if _is_update(each)]
            is_listed = any(each is operation for each in graph.get_collection("train_op"))
            first_initialisers = [each.initializer for each in graph.get_collection("trainable_variables")[:1]]
            initialises = operation.type == "NoOp" and any(each in reached for each in first_initialisers)
            self.effects[operation.name] = Effect(is_listed or bool(updates), updates, initialises)
        return self.effects[operation.name]

    def is_prediction(self, fetch: Any) -> bool:
        """Whether it has a value for each example of a batch, and was computed with a variable."""
        if fetch.name not in self._predictions:
            is_per_example = bool(fetch.shape.ndims) and fetch.shape.as_list()[0] is None
            sources = _reach(fetch.op, _inputs, depth=8) if is_per_example else []
            self._predictions[fetch.name] = any(each.type in VARIABLES for each in sources)
        return self._predictions[fetch.name]


_graphs: "weakref.WeakKeyDictionary[Any, Graph]" = weakref.WeakKeyDictionary()


def of(graph: Any) -> Graph:
    if graph not in _graphs:
        _graphs[graph] = Graph()
    return _graphs[graph]


def _reach(operation: Any, neighbours: Callable[[Any], Iterable[Any]], depth: int) -> List[Any]:
    found = {operation.name: operation}
    edge = [operation]
    for _ in range(depth):
        new = {each.name: each for near in edge for each in neighbours(near) if each.name not in found}
        found.update(new)
        edge = list(new.values())
    return list(found.values())


def _inputs(operation: Any) -> List[Any]:
    return [tensor.op for tensor in operation.inputs]


def _run_before(operation: Any) -> List[Any]:
    return [*operation.control_inputs, *(_inputs(operation) if operation.type == "Identity" else ())]


def _is_update(operation: Any) -> bool:
    """A plain assignment counts when it writes something made from a gradient into a trainable variable."""
    if UPDATES.match(operation.type):
        return True
    if operation.type not in ASSIGNMENTS or not _uses_a_gradient(operation):
        return False
    return any(each.op is _inputs(operation)[0] for each in operation.graph.get_collection("trainable_variables"))


def _uses_a_gradient(operation: Any) -> bool:
    return any("gradients" in each.name for each in _reach(operation, _inputs, depth=6))


def trained_variables(graph: Any, updates: List[Any]) -> Tuple[List[Any], List[Any]]:
    """The variables that these updates train, and the graph's other weights. An optimizer's slots are neither."""
    learning_updates = [each for each in updates if OPTIMIZERS.match(each.type)] or updates
    targets = {_inputs(each)[0].name for each in learning_updates}
    trainable = {each.op.name for each in graph.get_collection("trainable_variables")}
    learning, others = [], []
    for variable in graph.get_collection("variables"):
        name = variable.op.name
        if name in targets and name in trainable:
            learning.append(variable)
        elif name in trainable or "moving_" in name.rpartition("/")[2]:
            others.append(variable)
    return learning, others


def is_cross_entropy(loss: Any) -> bool:
    """Whether the loss is a cross-entropy and nothing else, once its sum or mean is set aside."""
    reductions = ("Mean", "Sum", "Identity")
    operation = loss.op
    while operation.type in reductions:
        operation = operation.inputs[0].op
    return bool(CROSS_ENTROPY.search(operation.name))
