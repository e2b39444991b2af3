"""Having a script report its values, and the edits that follow from what it reported.

`probe/tfmatrix_probe/recorder.py` is the other end.
"""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from tfmatrix.shrinking import generating, names, pruning
from tfmatrix.shrinking.beginning import with_prelude
from tfmatrix.shrinking.edits import (
    DEFINITIONS,
    Edit,
    dropping,
    edited,
    expression,
    imports_in,
    key_of,
    nodes_in,
    parents_in,
    parse,
    replacing,
    text_of,
)
from tfmatrix.shrinking.generating import Value

RECORDER = "_tfmatrix_seen"
COMPUTED = (ast.Name, ast.Attribute, ast.Subscript, ast.Call, ast.BinOp, ast.JoinedStr, ast.ListComp, ast.DictComp)
NEVER_WRAPPED_INSIDE = (ast.JoinedStr, ast.pattern, ast.arg, ast.Delete)
LONGEST_FOR_A_NAME = 12
"""A longer constant is not written out for each use of a variable that holds it."""


@dataclass(frozen=True)
class _Report:
    site: int
    value: Value


class Recording:
    """A site is the number of a statement or an expression in the script."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._tree = parse(source)
        self._parents = parents_in(self._tree)
        self._sites = [node for node in nodes_in(self._tree, (ast.stmt, ast.expr)) if self._is_a_site(node)]
        self._values: dict[ast.AST, list[Value]] = {}

    def script(self, saving: Iterable[int] = ()) -> str:
        """The arrays at the sites in `saving` are also written to files."""
        edits = [_reporting(node, site) for site, node in enumerate(self._sites)]
        prelude = f"import tfmatrix_probe.recorder\n{RECORDER} = tfmatrix_probe.recorder.Recorder({list(saving)})"
        return with_prelude(text_of(edited(self._source, edits)), prelude)

    def read(self, events: Iterable[Mapping[str, Any]]) -> None:
        self._values = self._values_in(events)

    def read_further(self, events: Iterable[Mapping[str, Any]]) -> None:
        """Take the values of the expressions that the failure came before, from a run that went on."""
        for node, values in self._values_in(events).items():
            if isinstance(node, ast.expr):
                self._values.setdefault(node, values)

    def _values_in(self, events: Iterable[Mapping[str, Any]]) -> dict[ast.AST, list[Value]]:
        found: dict[ast.AST, list[Value]] = {}
        for event in events:
            try:
                report = msgspec.convert(event, _Report)
                node = self._sites[report.site]
            except (msgspec.ValidationError, IndexError):
                continue
            values = found.setdefault(node, [])
            if report.value not in values:
                values.append(report.value)
        return found

    def unreached(self) -> list[Edit]:
        statements = [node for node in self._sites if isinstance(node, ast.stmt) and node not in self._values]
        return [dropping(statement) for statement in reversed(statements)]

    def constants(self) -> list[Edit]:
        """Write out what always had one short value, such as `config.width`."""
        edits = []
        for node, values in self._computed():
            literal = values[0].literal
            is_too_long = isinstance(node, ast.Name) and len(literal) > LONGEST_FOR_A_NAME
            is_written_out = isinstance(node, ast.expr) and not names.used_names(node)
            is_settled = len(values) == 1 and literal and not self._is_a_complaint(node)
            if is_settled and not is_too_long and not is_written_out:
                edits.append(replacing(node, literal))
        return edits

    def _is_a_complaint(self, node: ast.AST) -> bool:
        """The numbers in the message of a check would no longer be true after later edits."""
        while not isinstance(parent := self._parents[node], ast.stmt):
            node = parent
        return isinstance(parent, ast.Raise) or (isinstance(parent, ast.Assert) and node is parent.msg)

    def first_values(self) -> list[Edit]:
        """Write out one value of what had several, such as the label of each row."""
        varying = [(node, values[0].literal) for node, values in self._computed() if len(values) > 1]
        return [replacing(node, literal) for node, literal in varying if literal and not isinstance(node, ast.Name)]

    def generated(self, like_the_data: bool) -> list[Edit]:
        """Put generated arrays in the place of those that the script loads or computes."""
        edits = []
        for site, (node, values) in enumerate(self._computed()):
            if self._may_need_the_data(node):
                source = generating.source_for(values[-1], site % 10, like_the_data)
                if source:
                    edits.append(replacing(node, source))
        return edits

    def with_missing_values(self) -> list[Edit]:
        """Put generated arrays with a row of NaN in the place of those that hold a NaN or an infinity."""
        edits = []
        for node, values in self._computed():
            value = values[-1]
            if not value.is_finite and self._may_need_the_data(node):
                source = generating.written(value, generating.with_a_missing_row)
                if source:
                    edits.append(replacing(node, source))
        return edits

    def sites_of_arrays(self) -> list[int]:
        """A NaN that the script has computed is the failure itself, and must not be saved as if it were data."""
        arrays = set()
        for node, values in self._computed():
            is_data = all(value.is_finite for value in values) or self._is_loaded(node)
            if values[-1].has_arrays and is_data and self._may_need_the_data(node):
                arrays.add(node)
        return [site for site, node in enumerate(self._sites) if node in arrays]

    def _is_loaded(self, node: ast.AST) -> bool:
        """It is made of no other array, and by no code of the script's or of TensorFlow's."""
        parts = [part for part in ast.walk(node) if part is not node]
        if any(value.has_arrays for part in parts for value in self._values.get(part, ())):
            return False
        others = [each for each in imports_in(self._tree) if not pruning.imports_a_library(each)]
        imported = {name for each in others for name in names.bound_by(each)}
        called = [call.func for call in nodes_in(node, ast.Call)]
        return bool(called) and all(names.used_names(function) <= imported for function in called)

    def sites_of(self, nodes: Iterable[ast.AST]) -> list[int]:
        """The nodes may come from another parse of the same text."""
        keys = set(map(key_of, nodes))
        return [site for site, node in enumerate(self._sites) if key_of(node) in keys]

    def saved(self) -> list[tuple[ast.AST, Value]]:
        """Each expression whose arrays were written to files, with the last value that it had."""
        return [(node, values[-1]) for node, values in self._computed() if values[-1].files]

    def _computed(self) -> list[tuple[ast.AST, list[Value]]]:
        """The expressions that ran, each before its parts."""
        expressions = [node for node in self._sites if isinstance(node, ast.expr)]
        return [(node, self._values[node]) for node in expressions if node in self._values]

    def _may_need_the_data(self, node: ast.AST) -> bool:
        """A bare name, and what is generated already, are left as they are."""
        if isinstance(node, ast.Name):
            return False
        words = names.words_in(node)
        return not names.used_names(node) <= {"np", "tf"} or words.isdisjoint(generating.MAKERS)

    def _is_a_site(self, node: ast.AST) -> bool:
        parent = self._parents[node]
        if isinstance(node, ast.stmt):
            is_a_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
            return not is_a_future and not isinstance(parent, ast.ClassDef) and not isinstance(node, ast.Global)
        if not isinstance(node, COMPUTED) or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return False
        is_called = isinstance(parent, ast.Call) and parent.func is node
        is_a_path = isinstance(parent, ast.Attribute) and isinstance(node, ast.Name | ast.Attribute)
        if is_called or is_a_path or isinstance(parent, (ast.Expr, *DEFINITIONS)):
            return False
        if "__name__" in names.used_names(node) or "__version__" in names.words_in(node):
            return False
        return not self._is_inside(node, NEVER_WRAPPED_INSIDE)

    def _is_inside(self, node: ast.AST, kinds: tuple[type, ...]) -> bool:
        while not isinstance(node, ast.stmt):
            node = self._parents[node]
            if isinstance(node, kinds):
                return True
        return False


def _reporting(node: ast.AST, site: int) -> Edit:
    """The recorder is subscripted, because AutoGraph would rewrite a function that is called."""

    def seen(value: ast.expr) -> ast.expr:
        index = ast.Tuple([ast.Constant(site), value], ast.Load())
        return ast.Subscript(expression(RECORDER), index, ast.Load())

    if isinstance(node, ast.stmt):
        return {key_of(node): lambda statement: [ast.Expr(seen(ast.Constant(None))), statement]}
    return {key_of(node): seen}
