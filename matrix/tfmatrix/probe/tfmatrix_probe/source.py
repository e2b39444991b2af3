"""What a file's loops look like: which names decide when they end, and which only keep count."""

import ast
import linecache
import re
from typing import Any, Dict, Iterator, List, Optional, Set

CLOCKS = {"time", "monotonic", "perf_counter", "now"}
PAUSES = {"sleep", "wait"}
MESSAGES = {"print", "write", "flush", "info", "debug", "warning", "log", "format", "strftime", "round", "int", "str"}
HAND_OVERS = {"put", "put_nowait", "task_done", "release", "notify", "notify_all", "set_result", "submit", "send"}
BARE_HAND_OVERS = {"get", "get_nowait", "set"}
"""With a positional argument, these are more likely a dictionary's or a gauge's."""
END_OF_INPUT = re.compile(r"OutOfRange|StopIteration")


def _called(node: Any) -> str:
    return str(getattr(node.func, "attr", None) or getattr(node.func, "id", ""))


def _nodes(kind: Any, *roots: ast.AST) -> Iterator[Any]:
    return (node for root in roots for node in ast.walk(root) if isinstance(node, kind))


def _calls(*roots: ast.AST) -> Set[str]:
    return {_called(node) for node in _nodes(ast.Call, *roots)}


def _names(*roots: ast.AST) -> Set[str]:
    """Of variables and of attributes alike."""
    return {getattr(node, "id", None) or node.attr for node in _nodes((ast.Name, ast.Attribute), *roots)}


def _last_name(target: ast.AST) -> str:
    return str(getattr(target, "id", None) or getattr(target, "attr", ""))


class Loop:
    def __init__(self, node: Any, reads_to_the_end: bool) -> None:
        self.node = node
        lines = [inner.lineno for inner in ast.walk(node) if hasattr(inner, "lineno")]
        self.first, self.last = min(lines), max(lines)
        self.is_while = isinstance(node, ast.While)
        self.bookkeeping: Set[str] = set()
        self.runs_by_the_clock = self.is_poll = self.is_idle = False
        if self.is_while:
            self._read_while(node, reads_to_the_end)
            return
        self.names = _names(*(each.target for each in getattr(node, "generators", [node])))
        if isinstance(node, ast.For) and _calls(node) & PAUSES:
            is_endless = "count" in _calls(node.iter)
            self.is_idle = is_endless or all(_only_speaks(each) for each in node.body)

    def _read_while(self, node: ast.While, reads_to_the_end: bool) -> None:
        leaving = (ast.Break, ast.Return, ast.Raise)
        exits = [each.test for each in _nodes(ast.If, node) if any(isinstance(inner, leaving) for inner in each.body)]
        tests = [node.test, *exits]
        tested = _names(*tests)
        stored = [each for each in _nodes((ast.Name, ast.Attribute), node) if isinstance(each.ctx, ast.Store)]
        pauses = bool(_calls(node) & PAUSES)
        self.names = {each.id for each in _nodes(ast.Name, node)}
        self.bookkeeping = set() if reads_to_the_end else _bookkeeping(node) - tested
        self.runs_by_the_clock = bool(_calls(*tests) & CLOCKS)
        self.is_idle = pauses and not tested & set(map(_last_name, stored))
        can_end = bool(_names(node.test)) or any(_nodes(leaving, node))
        counts_to_its_end = self.runs_by_the_clock or any(
            _last_name(step.target) in tested for step in _nodes(ast.AugAssign, node)
        )
        statements = list(_nodes(ast.Expr, *node.body))
        news = set(map(_last_name, stored)) - self.bookkeeping
        says_nothing_new = all(map(_only_speaks, statements)) and not news & _names(*statements)
        self.is_poll = pauses and can_end and says_nothing_new and not (reads_to_the_end or counts_to_its_end)


def _only_speaks(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and _calls(statement) <= MESSAGES | PAUSES | CLOCKS


def _bookkeeping(loop: ast.While) -> Set[str]:
    """What changes in a poll too: counts of tries, the time, the length of the pause, and messages made of those."""
    found: Set[str] = set()
    for call in _nodes(ast.Call, loop):
        if _called(call) == "sleep":
            found |= {_last_name(each) for each in call.args}
    for step in _nodes(ast.AugAssign, loop):
        if not isinstance(step.value, (ast.Call, ast.BinOp, ast.Subscript, ast.List)):
            found.add(_last_name(step.target))
    for assignment in _nodes(ast.Assign, loop):
        targets = {_last_name(each) for each in assignment.targets}
        sources = _names(assignment.value) - MESSAGES
        if _calls(assignment.value) & CLOCKS or sources <= found | targets:
            found |= targets
    return found


class File:
    def __init__(self, tree: ast.AST) -> None:
        guarded = [each for each in _nodes(ast.Try, tree) if _catches_the_end_of_input(each)]
        inside_guards = {id(node) for node in _nodes(ast.While, *guarded)}
        self.loops: List[Loop] = []
        for node in _nodes((ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp), tree):
            has_a_guard = any(each in guarded for each in _nodes(ast.Try, node))
            self.loops.append(Loop(node, reads_to_the_end=has_a_guard or id(node) in inside_guards))
        self._functions = {node.name: node for node in _nodes(ast.FunctionDef, tree)}
        self._hands_over: Dict[str, bool] = {}

    def around(self, line: int) -> List[Loop]:
        return [loop for loop in self.loops if loop.first <= line <= loop.last]

    def hands_over(self, function: str) -> bool:
        """Whether this function, or one of the file's that it calls, can pass work on or wake another thread."""
        if function not in self._hands_over:
            self._hands_over[function] = False  # until known, so that recursion ends
            node: Optional[ast.AST] = self._functions.get(function)
            calls = list(_nodes(ast.Call, node)) if node else []
            self._hands_over[function] = any(
                _called(call) in HAND_OVERS
                or (_called(call) in BARE_HAND_OVERS and not call.args)
                or self.hands_over(_called(call))
                for call in calls
            )
        return self._hands_over[function]


def _catches_the_end_of_input(node: ast.Try) -> bool:
    caught = _names(*(handler.type for handler in node.handlers if handler.type))
    return any(END_OF_INPUT.match(name) for name in caught)


_files: Dict[str, File] = {}


def of(filename: str) -> File:
    if filename not in _files:
        try:
            tree = ast.parse("".join(linecache.getlines(filename)))
        except (SyntaxError, ValueError):
            tree = ast.parse("")
        _files[filename] = File(tree)
    return _files[filename]
