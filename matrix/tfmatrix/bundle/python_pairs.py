"""Names and their values in Python, found through its syntax."""

import ast
import contextlib
import io
import itertools
import re
import shlex
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterator

from tfmatrix.bundle.python_parameters import named_arguments
from tfmatrix.bundle.secret_names import Pair, Suspicion, suspicion_of
from tfmatrix.bundle.text_pairs import PASSWORD, without_its_scheme

MAGIC_LINE = re.compile(r"^([ \t]*)(?:\w+ *= *)?([!%](?![= ])(?:.*\\\n)*.*|! .*)", re.MULTILINE)
STRING = re.compile(r"(?P<quote>\"{3}|'{3}|[\"'])(?P<content>(?:\\.|.)*?)(?P=quote)", re.DOTALL)
PASSES_ITS_TEXT_ON = re.compile(
    r"str|bytes|bytearray|Secret\w*|\w*b\d\d(?:de|en)code|decode\w*|(?:from|un)hex\w*|join|dedent|format|quote\w*"
    r"|constant|Field|field|Option|cast|reversed"
)
LOOKS_UP = re.compile(r"get|getenv|getattr|pop|setdefault")
LOGS_IN = re.compile(r".*(?:log_?in|auth|authenticate|credentials?)", re.IGNORECASE)
"""The last argument of such a call is a password or a token."""
KEYWORDS_FOR_A_VALUE = ("default", "value", "const", "fallback", "default_value")

_Named = tuple[str, ast.expr, Suspicion]
_Literal = tuple[str, Suspicion]


class PythonSource:
    def __init__(self, code: str) -> None:
        """Raises SyntaxError unless this is Python, with or without a notebook's magics."""
        self.commands: list[str] = []
        """The lines that begin with `!` or `%`."""
        try:
            tree = _parsed(code)
        except SyntaxError:
            self.commands = [match[2] for match in MAGIC_LINE.finditer(code)]
            code = MAGIC_LINE.sub(r"\1pass", code)
            tree = _parsed(code)
        self._code = code
        self._lines = [line.encode(errors="replace") for line in re.split(r"\r\n|\r|\n", code)]
        self._nodes = list(ast.walk(tree))
        self._named = [named for node in self._nodes for named in _named_in(node)]
        self._named += [(name, value, Suspicion.CERTAIN) for name, value in named_arguments(self._nodes)]
        self._assigned: dict[str, list[ast.expr]] = defaultdict(list)
        for node in self._nodes:
            for name, value in _assignments(node):
                self._assigned[name].append(value)

    def identifiers(self) -> set[str]:
        words = set()
        for node in self._nodes:
            for field in ("id", "attr", "arg", "name", "module"):
                word = getattr(node, field, None)
                if isinstance(word, str):
                    words.update(word.split("."))
        return words

    def strings(self) -> Iterator[tuple[str, str]]:
        """Each string, which may hold a command, an address or settings, with the code that leads up to it."""
        for node in self._nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
                yield _text_of(node), self._lines[node.lineno - 1][: node.col_offset].decode(errors="replace")
            elif isinstance(node, ast.List | ast.Tuple):
                words = [_text_of(item) for item in node.elts]
                if any(word.startswith("-") for word in words):
                    yield shlex.join(word or "$variable" for word in words), ""

    def comments(self) -> Iterator[str]:
        with contextlib.suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(self._code).readline):
                if token.type == tokenize.COMMENT:
                    yield token.string.lstrip("# ")

    def short_flags(self) -> dict[str, str]:
        """The long flag that each short one of the script's stands for."""
        long_flags: dict[str, str] = {}
        for node in self._nodes:
            if isinstance(node, ast.Call):
                flags = [word for word in map(_text_of, node.args) if word.startswith("-")]
                long_flags |= {flag: max(flags, key=len) for flag in flags if len(flag) == 2}
        return long_flags

    def pairs(self) -> Iterator[Pair]:
        for name, expression, at_most in self._named:
            if suspicion_of(name):
                if isinstance(expression, ast.Constant) and type(expression.value) is int:
                    yield Pair(name, str(expression.value), at_most)
                for value, certainty in self._literals(expression, followed=set()):
                    yield Pair(name, without_its_scheme(value.strip()), min(at_most, certainty))

    def _literals(self, node: ast.expr, followed: set[str]) -> Iterator[_Literal]:
        """The texts from which the expression's value is made. Each variable is followed back only once."""
        if isinstance(node, ast.Constant):
            for spelling in self._spellings(node):
                yield spelling, Suspicion.CERTAIN
        elif isinstance(node, ast.Name | ast.Attribute):
            name = _name_of(node)
            if name not in followed:
                followed.add(name)
                for value in self._assigned.get(name, ()):
                    yield from self._literals(value, followed)
        elif isinstance(node, ast.Call):
            yield from self._literals_of_a_call(node, followed)
        elif isinstance(node, ast.Dict):
            yield from self._doubtful(node.values, followed)
        else:
            for part in _parts_of(node):
                yield from self._literals(part, followed)
            if isinstance(node, ast.BinOp) and (whole := _sum_of_strings(node)):
                yield whole, Suspicion.CERTAIN

    def _literals_of_a_call(self, call: ast.Call, followed: set[str]) -> Iterator[_Literal]:
        """Most calls are given the name of a secret, or a prompt for it, and not the secret."""
        function = _name_of(call.func)
        sure = [keyword.value for keyword in call.keywords if keyword.arg in KEYWORDS_FOR_A_VALUE]
        if isinstance(call.func, ast.Attribute) and not LOOKS_UP.fullmatch(function):
            sure.append(call.func.value)
        if PASSES_ITS_TEXT_ON.fullmatch(function) and function != "decode":
            sure += call.args[:1]
        elif LOOKS_UP.fullmatch(function):
            sure += call.args[1:][-1:]
        for argument in sure:
            yield from self._literals(argument, followed)
        others = [argument for argument in call.args if argument not in sure and _text_of(argument)]
        yield from self._doubtful(others, followed)

    def _doubtful(self, nodes: list[ast.expr], followed: set[str]) -> Iterator[_Literal]:
        for node in nodes:
            for text, _ in self._literals(node, followed):
                yield text, Suspicion.IF_RANDOM

    def _spellings(self, node: ast.Constant) -> list[str]:
        """Its value, and what the source has in its place: escapes, or several strings side by side."""
        value = _text_of(node)
        if not value:
            return []
        lines = self._lines[node.lineno - 1 : node.end_lineno]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        source = b"\n".join(lines).decode(errors="replace")
        if value in source:
            return [value]
        return [value, *(match["content"] for match in STRING.finditer(source))]


def _parsed(code: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code.removeprefix("\ufeff").encode(errors="replace").decode())
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def _sum_of_strings(node: ast.expr) -> str:
    """Nothing, unless the node is a string or only adds strings."""
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Add):
        return _text_of(node)
    left = _sum_of_strings(node.left)
    right = _sum_of_strings(node.right)
    if left and right:
        return left + right
    return ""


def _parts_of(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return [left, right]
        case ast.JoinedStr(parts) | ast.BoolOp(_, parts) | ast.List(parts) | ast.Set(parts):
            return parts
        case ast.Tuple([_, password]):  # The first of two is a user's name.
            return [password]
        case ast.Tuple(parts):
            return parts
        case ast.FormattedValue(part) | ast.Subscript(part) | ast.NamedExpr(_, part) | ast.Lambda(_, part):
            return [part]
    return []


def _named_in(node: ast.AST) -> Iterator[_Named]:
    for name, value in _assignments(node):
        yield _name_for(name, value), value, Suspicion.CERTAIN
    match node:
        case ast.keyword(str(name), value):
            yield _name_for(name, value), value, Suspicion.CERTAIN
        case ast.Dict(keys, values):
            entries = {_text_of(key): value for key, value in zip(keys, values, strict=True) if key}
            for name, value in entries.items():
                yield name, value, Suspicion.CERTAIN
            if "name" in entries and "value" in entries:
                yield _text_of(entries["name"]), entries["value"], Suspicion.CERTAIN
        case ast.Compare(left, [ast.Eq() | ast.NotEq()], [right]):
            yield _name_of(left), right, Suspicion.CERTAIN
        case ast.Tuple([first, second]) | ast.List([first, second]):
            yield _text_of(first), second, Suspicion.UNLESS_WORDS
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            for inner in ast.walk(node):
                if isinstance(inner, ast.Return) and isinstance(inner.value, ast.Constant):
                    yield name, inner.value, Suspicion.CERTAIN
        case ast.Call():
            yield from _named_in_a_call(node)


def _name_for(name: str, value: ast.expr) -> str:
    """`auth=(user, password)` leaves no doubt, though `auth` alone may name a method."""
    if name.lower().endswith(("auth", "login")) and isinstance(value, ast.Tuple):
        return PASSWORD
    return name


def _named_in_a_call(call: ast.Call) -> Iterator[_Named]:
    """Such as `setdefault("NAME", value)`, `add_argument("--name", default=value)` and `login(user, value)`."""
    function = _name_of(call.func)
    for first, second in itertools.pairwise(call.args):
        name = _text_of(first)
        if re.fullmatch(r"\w[\w.-]*", name) and not _text_of(second).startswith("--"):
            yield name, second, Suspicion.CERTAIN
    names = [*call.args, *(keyword.value for keyword in call.keywords if keyword.arg in ("name", "key", "dest"))]
    for keyword in call.keywords:
        if keyword.arg in KEYWORDS_FOR_A_VALUE:
            for argument in names:
                yield _text_of(argument), keyword.value, Suspicion.CERTAIN
    for argument in call.args:
        yield function, argument, Suspicion.IF_RANDOM
    if not call.args:
        return
    if LOGS_IN.fullmatch(function) and len(call.args) > 1:
        yield PASSWORD, call.args[-1], Suspicion.CERTAIN
    elif LOGS_IN.fullmatch(function) or function == "Fernet":
        yield "token", call.args[0], Suspicion.UNLESS_WORDS
    elif function.lower().startswith(("set", "save", "with", "use")):
        yield function, call.args[-1], Suspicion.CERTAIN
    elif function in ("connect", "FTP", "FTP_TLS") and len(call.args) > 2:  # The host, the user, the password.
        yield PASSWORD, call.args[2], Suspicion.CERTAIN


def _assignments(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    match node:
        case ast.Assign(targets, value):
            for target in targets:
                yield from _unpacked(target, value)
        case ast.AnnAssign(target, _, ast.expr() as value) | ast.AugAssign(target, _, value):
            yield _name_of(target), value
        case ast.NamedExpr(target, value) | ast.For(target, value):
            yield _name_of(target), value
        case ast.arguments():
            positional = [*node.posonlyargs, *node.args]
            with_defaults = zip(reversed(positional), reversed(node.defaults), strict=False)
            for parameter, default in (*with_defaults, *zip(node.kwonlyargs, node.kw_defaults, strict=True)):
                if default:
                    yield parameter.arg, default


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
        for inner_target, inner_value in zip(target.elts, value.elts, strict=False):
            yield from _unpacked(inner_target, inner_value)
    else:
        yield _name_of(target), value


def _name_of(node: ast.expr) -> str:
    match node:
        case ast.Name(name) | ast.Attribute(_, name):
            return name
        case ast.Subscript(container, key):
            return _text_of(key) or _name_of(container)
    return ""


def _text_of(node: ast.expr) -> str:
    """Nothing, unless the node is a string."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Constant(bytes(data)):
            return data.decode(errors="replace")
    return ""
