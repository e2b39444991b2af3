"""What the operations of a TensorFlow 1 graph do: which update weights, which initialise them, which is the loss."""

import re
import weakref
from typing import Any, Callable, Dict, Iterable, List, NamedTuple, Tuple

OPTIMIZERS = re.compile(r"(Resource)?(Sparse)?Apply")
UPDATES = re.compile(r"(Resource)?(Sparse)?Apply|AssignSub|(Resource)?Scatter(Sub|Add)")
ASSIGNMENTS = ("Assign", "AssignAdd", "AssignVariableOp", "AssignAddVariableOp")
VARIABLES = ("VariableV2", "VarHandleOp")
REDUCTIONS = ("Mean", "Sum", "Identity")
CROSS_ENTROPY = re.compile(r"logistic_loss|cross_?entropy", re.I)


class Effect(NamedTuple):
    """What running one operation does."""

    trains: bool
    updates: List[Any]
    """The operations by which it writes to variables."""
    initialises: bool


class Graph:
    """What has been worked out about one of TensorFlow's graphs."""

    def __init__(self) -> None:
        self.effects: Dict[str, Effect] = {}
        self.losses: List[str] = []
        """The names of the tensors that an optimizer was set up to minimise."""
        self._predictions: Dict[str, bool] = {}

    def effect(self, operation: Any) -> Effect:
        if operation.name not in self.effects:
            self.effects[operation.name] = _effect_of(operation)
        return self.effects[operation.name]

    def is_prediction(self, fetch: Any) -> bool:
        if fetch.name not in self._predictions:
            self._predictions[fetch.name] = _is_prediction(fetch)
        return self._predictions[fetch.name]


_graphs: "weakref.WeakKeyDictionary[Any, Graph]" = weakref.WeakKeyDictionary()


def of(graph: Any) -> Graph:
    if graph not in _graphs:
        _graphs[graph] = Graph()
    return _graphs[graph]


def _effect_of(operation: Any) -> Effect:
    graph = operation.graph
    reached = _reach(operation, _run_before, depth=5)
    updates = [each for each in reached if _is_update(each)]
    is_listed = any(each is operation for each in graph.get_collection("train_op"))
    trains = is_listed or bool(updates)
    return Effect(trains, updates, _initialises(operation, reached))


def _initialises(operation: Any, reached: List[Any]) -> bool:
    """Whether it is a group of operations that runs the first trainable variable's initialiser."""
    trainable = operation.graph.get_collection("trainable_variables")
    if not trainable:
        return False
    initialiser = trainable[0].initializer
    return operation.type == "NoOp" and initialiser in reached


def _is_prediction(fetch: Any) -> bool:
    """Whether it has a value for each example of a batch, and was computed with a variable."""
    if not fetch.shape.ndims:
        return False
    batch_size = fetch.shape.as_list()[0]
    if batch_size is not None:
        return False
    sources = _reach(fetch.op, _inputs, depth=8)
    return any(each.type in VARIABLES for each in sources)


def _reach(operation: Any, neighbours: Callable[[Any], Iterable[Any]], depth: int) -> List[Any]:
    """The operation, and all that are at most `depth` neighbours away from it."""
    found = {operation.name: operation}
    edge = [operation]
    for _ in range(depth):
        next_edge = []
        for near in edge:
            for neighbour in neighbours(near):
                if neighbour.name not in found:
                    found[neighbour.name] = neighbour
                    next_edge.append(neighbour)
        edge = next_edge
    return list(found.values())


def _inputs(operation: Any) -> List[Any]:
    return [tensor.op for tensor in operation.inputs]


def _run_before(operation: Any) -> List[Any]:
    """With a `global_step`, an optimizer gives the operation that adds to it, and the updates come before its 1."""
    earlier = list(operation.control_inputs)
    if operation.type in ("Identity", "AssignAdd", "AssignAddVariableOp"):
        earlier += _inputs(operation)
    return earlier


def _written_by(update: Any) -> Any:
    """The operation of the variable that an update writes to."""
    return _inputs(update)[0]


def _is_update(operation: Any) -> bool:
    """A plain assignment counts when it writes something made from a gradient into a trainable variable."""
    if UPDATES.match(operation.type):
        return True
    if operation.type not in ASSIGNMENTS or not _uses_a_gradient(operation):
        return False
    trainable = operation.graph.get_collection("trainable_variables")
    return any(variable.op is _written_by(operation) for variable in trainable)


def has_updates(graph: Any) -> bool:
    return any(UPDATES.match(operation.type) for operation in graph.get_operations())


def _uses_a_gradient(operation: Any) -> bool:
    sources = _reach(operation, _inputs, depth=6)
    return any("gradients" in each.name for each in sources)


def trained_variables(graph: Any, updates: List[Any]) -> Tuple[List[Any], List[Any]]:
    """The variables that these updates train, and the graph's other weights. An optimizer's slots are neither."""
    learning_updates = [each for each in updates if OPTIMIZERS.match(each.type)]
    if not learning_updates:
        learning_updates = updates
    targets = {_written_by(each).name for each in learning_updates}
    trainable = {each.op.name for each in graph.get_collection("trainable_variables")}
    learning = []
    others = []
    for variable in graph.get_collection("variables"):
        name = variable.op.name
        short_name = name.rpartition("/")[2]
        if name in targets and name in trainable:
            learning.append(variable)
        elif name in trainable or "moving_" in short_name:
            others.append(variable)
    return learning, others


def is_cross_entropy(loss: Any) -> bool:
    """Whether the loss is a cross-entropy and nothing else, once its sum or mean is set aside."""
    operation = loss.op
    while operation.type in REDUCTIONS:
        operation = operation.inputs[0].op
    return bool(CROSS_ENTROPY.search(operation.name))
