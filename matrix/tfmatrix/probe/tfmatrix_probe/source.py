"""What a file's loops look like: which names decide when they end, and which only keep count."""

import ast
import linecache
import re
from typing import Any, Dict, Iterator, List, Set

CLOCKS = {"time", "monotonic", "perf_counter", "now"}
PAUSES = {"sleep", "wait"}
MESSAGES = {"print", "write", "flush", "info", "debug", "warning", "log", "format", "strftime", "round", "int", "str"}
HAND_OVERS = {"put", "put_nowait", "task_done", "release", "notify", "notify_all", "set_result", "submit", "send"}
BARE_HAND_OVERS = {"get", "get_nowait", "set"}
"""With a positional argument, these are more likely a dictionary's or a gauge's."""
END_OF_INPUT = re.compile(r"OutOfRange|StopIteration")
LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
NAMES = (ast.Name, ast.Attribute)
WAYS_OUT = (ast.Break, ast.Return, ast.Raise)
COMPUTED_VALUES = (ast.Call, ast.BinOp, ast.Subscript, ast.List)


def _last_name(node: ast.AST) -> str:
    """The name of a variable or of an attribute. It is empty for any other node."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return ""


def _called(call: ast.Call) -> str:
    return _last_name(call.func)


def _nodes(kind: Any, *roots: ast.AST) -> Iterator[Any]:
    for root in roots:
        for node in ast.walk(root):
            if isinstance(node, kind):
                yield node


def _calls(*roots: ast.AST) -> Set[str]:
    return {_called(node) for node in _nodes(ast.Call, *roots)}


def _names(*roots: ast.AST) -> Set[str]:
    """The names of variables and of attributes alike."""
    return {_last_name(node) for node in _nodes(NAMES, *roots)}


def _stored_names(root: ast.AST) -> Set[str]:
    return {_last_name(node) for node in _nodes(NAMES, root) if isinstance(node.ctx, ast.Store)}


class Loop:
    def __init__(self, node: Any, reads_to_the_end: bool) -> None:
        """`reads_to_the_end` says that a handler for the end of input is inside the loop or around it."""
        self.node = node
        lines = [inner.lineno for inner in ast.walk(node) if hasattr(inner, "lineno")]
        self.first = min(lines)
        self.last = max(lines)
        self.is_while = isinstance(node, ast.While)
        self.names: Set[str] = set()
        """The variables of a `for` loop, or all that a `while` loop uses."""
        self.bookkeeping: Set[str] = set()
        """The names whose change is no sign of progress."""
        self.runs_by_the_clock = False
        self.is_poll = False
        """It pauses and repeats itself until something else lets it end."""
        self.is_idle = False
        """It pauses, and does nothing that would bring its end nearer."""
        if self.is_while:
            self._read_while(node, reads_to_the_end)
        elif isinstance(node, ast.For):
            self._read_for(node)
        else:
            targets = [generator.target for generator in node.generators]
            self.names = _names(*targets)

    def _read_for(self, node: ast.For) -> None:
        self.names = _names(node.target)
        if _pauses(node):
            is_endless = "count" in _calls(node.iter)
            self.is_idle = is_endless or all(map(_only_speaks, node.body))

    def _read_while(self, node: ast.While, reads_to_the_end: bool) -> None:
        tests = _tests_that_end(node)
        tested = _names(*tests)
        stored = _stored_names(node)
        self.names = {each.id for each in _nodes(ast.Name, node)}
        if not reads_to_the_end:
            self.bookkeeping = _bookkeeping(node) - tested
        self.runs_by_the_clock = bool(_calls(*tests) & CLOCKS)
        if not _pauses(node):
            return
        self.is_idle = tested.isdisjoint(stored)
        ends_by_itself = reads_to_the_end or self.runs_by_the_clock or _counts_in(node, tested)
        news = stored - self.bookkeeping
        self.is_poll = _can_end(node) and not ends_by_itself and _says_nothing_new(node, news)


def _pauses(loop: ast.AST) -> bool:
    return bool(_calls(loop) & PAUSES)


def _tests_that_end(loop: ast.While) -> List[ast.expr]:
    """The loop's own condition, and that of each `if` that leaves it."""
    tests = [loop.test]
    for branch in _nodes(ast.If, loop):
        if any(isinstance(statement, WAYS_OUT) for statement in branch.body):
            tests.append(branch.test)
    return tests


def _can_end(loop: ast.While) -> bool:
    if _names(loop.test):
        return True
    return any(_nodes(WAYS_OUT, loop))


def _counts_in(loop: ast.While, names: Set[str]) -> bool:
    """Whether the loop changes one of these names by `+=` or its like."""
    return any(_last_name(step.target) in names for step in _nodes(ast.AugAssign, loop))


def _says_nothing_new(loop: ast.While, news: Set[str]) -> bool:
    """Whether the loop's bare calls only speak or pause, and mention none of the names in `news`."""
    statements = list(_nodes(ast.Expr, *loop.body))
    if not all(map(_only_speaks, statements)):
        return False
    return news.isdisjoint(_names(*statements))


def _only_speaks(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and _calls(statement) <= MESSAGES | PAUSES | CLOCKS


def _bookkeeping(loop: ast.While) -> Set[str]:
    """What changes in a poll too: counts of tries, the time, the length of the pause, and messages made of those."""
    found: Set[str] = set()
    for call in _nodes(ast.Call, loop):
        if _called(call) == "sleep":
            found |= {_last_name(each) for each in call.args}
    for step in _nodes(ast.AugAssign, loop):
        if not isinstance(step.value, COMPUTED_VALUES):
            found.add(_last_name(step.target))
    for assignment in _nodes(ast.Assign, loop):
        targets = {_last_name(each) for each in assignment.targets}
        sources = _names(assignment.value) - MESSAGES
        reads_a_clock = _calls(assignment.value) & CLOCKS
        is_made_of_bookkeeping = sources.issubset(found | targets)
        if reads_a_clock or is_made_of_bookkeeping:
            found |= targets
    return found


class File:
    def __init__(self, tree: ast.AST) -> None:
        guarded = [each for each in _nodes(ast.Try, tree) if _catches_the_end_of_input(each)]
        inside_guards = {id(node) for node in _nodes(ast.While, *guarded)}
        self.loops: List[Loop] = []
        for node in _nodes(LOOPS, tree):
            has_a_guard = any(each in guarded for each in _nodes(ast.Try, node))
            reads_to_the_end = has_a_guard or id(node) in inside_guards
            self.loops.append(Loop(node, reads_to_the_end))
        self._functions = {node.name: node for node in _nodes(ast.FunctionDef, tree)}
        self._hands_over: Dict[str, bool] = {}

    def around(self, line: int) -> List[Loop]:
        return [loop for loop in self.loops if loop.first <= line <= loop.last]

    def hands_over(self, function: str) -> bool:
        """Whether this function, or one of the file's that it calls, can pass work on or wake another thread."""
        if function not in self._hands_over:
            self._hands_over[function] = False  # This stands until the answer is known, so that recursion ends.
            self._hands_over[function] = self._calls_a_hand_over(function)
        return self._hands_over[function]

    def _calls_a_hand_over(self, function: str) -> bool:
        if function not in self._functions:
            return False
        for call in _nodes(ast.Call, self._functions[function]):
            name = _called(call)
            if name in HAND_OVERS:
                return True
            if name in BARE_HAND_OVERS and not call.args:
                return True
            if self.hands_over(name):
                return True
        return False


def _catches_the_end_of_input(node: ast.Try) -> bool:
    caught = [handler.type for handler in node.handlers if handler.type]
    return any(END_OF_INPUT.match(name) for name in _names(*caught))


_files: Dict[str, File] = {}


def of(filename: str) -> File:
    if filename not in _files:
        _files[filename] = File(_parse(filename))
    return _files[filename]


def _parse(filename: str) -> ast.AST:
    try:
        text = "".join(linecache.getlines(filename))
        return ast.parse(text)
    except (SyntaxError, ValueError):
        return ast.parse("")
