"""The probe, put into the syntax that Python 2.7 and 3.5 share, so that its own source can stay modern.

Only syntax is changed here. What Python 2's library lacks comes from `probe/tfmatrix_older/`.
"""

import ast
import functools
import threading
from pathlib import Path

from tfmatrix.util.resources import PROBE

SUPPORT = "tfmatrix_older"
COPIED = ("launch.py", "sitecustomize.py", f"{SUPPORT}/*.py")
NOT_IN_PYTHON_2 = ("faulthandler", "_thread", "importlib.util", "importlib.machinery")
HEADER = f"""\
# coding: utf-8
from __future__ import absolute_import, division, print_function
import {SUPPORT} as _older
"""
FOOTER = "\n_older.adapt(globals())\n"
_rewriting = threading.Lock()
"""Python 3.11 can raise a SystemError when two threads parse at once."""


def write(folder: Path, python: str) -> None:
    with _rewriting:
        files = _files(python.startswith("2."))
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


@functools.cache
def _files(is_python_2: bool) -> dict[Path, str]:
    files = {}
    for pattern in COPIED:
        for path in PROBE.glob(pattern):
            files[path.relative_to(PROBE)] = path.read_text(encoding="utf-8")
    for path in PROBE.glob("tfmatrix_probe/**/*.py"):
        tree = _OlderSyntax().visit(ast.parse(path.read_bytes()))
        if is_python_2:
            tree = _Python2Names(_names_with_stand_ins()).visit(tree)
        files[path.relative_to(PROBE)] = HEADER + ast.unparse(ast.fix_missing_locations(tree)) + FOOTER
    return files


@functools.cache
def _names_with_stand_ins() -> frozenset[str]:
    """The keys of `STAND_INS`, in a module that only Python 2 can import."""
    tree = ast.parse((PROBE / SUPPORT / "library.py").read_bytes())
    stand_ins = tree.body[-1]
    assert isinstance(stand_ins, ast.Assign) and isinstance(stand_ins.value, ast.Dict)
    return frozenset(ast.literal_eval(key) for key in stand_ins.value.keys if key)


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _joined(items: list[ast.expr]) -> str:
    """One list, as the sum of a list for each item."""
    parts = [
        f"list({ast.unparse(item.value)})" if isinstance(item, ast.Starred) else f"[{ast.unparse(item)}]"
        for item in items
    ]
    return " + ".join(parts)


def _has_a_star(items: list[ast.expr]) -> bool:
    return any(isinstance(item, ast.Starred) for item in items)


class _OlderSyntax(ast.NodeTransformer):
    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.module == "typing":
            node.module = f"{SUPPORT}.typing"
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            return ast.Pass()
        return ast.Assign([node.target], self.visit(node.value))

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if not node.bases:
            node.bases = [_expression("object")]
        elif ast.unparse(node.bases[0]) == "NamedTuple":
            fields = [line for line in node.body if isinstance(line, ast.AnnAssign)]
            names = [ast.unparse(field.target) for field in fields]
            defaults = ", ".join(ast.unparse(field.value) for field in fields if field.value)
            node.bases = [_expression(f"NamedTuple({names}, [{defaults}])")]
            node.body = [line for line in node.body if line not in fields] or [ast.Pass()]
        return self.generic_visit(node)

    def visit_List(self, node: ast.List) -> ast.AST:
        return self._display(node, "list")

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        return self._display(node, "tuple")

    def visit_Set(self, node: ast.Set) -> ast.AST:
        return self._display(node, "set")

    def _display(self, node: ast.List | ast.Tuple | ast.Set, kind: str) -> ast.AST:
        self.generic_visit(node)
        if _has_a_star(node.elts):
            return _expression(f"{kind}({_joined(node.elts)})")
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """A call may have only one star, which comes last."""
        self.generic_visit(node)
        if _has_a_star(node.args[:-1]):
            node.args = [ast.Starred(_expression(_joined(node.args)))]
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.value, ast.YieldFrom):
            return ast.parse(f"for _each in {ast.unparse(node.value.value)}: yield _each").body[0]
        return node


class _Python2Names(ast.NodeTransformer):
    """Only the probe gets the stand-ins. A script that uses what Python 2 lacks must still fail."""

    def __init__(self, names: frozenset[str]) -> None:
        self._names = names

    def visit_Import(self, node: ast.Import) -> ast.AST:
        (module,) = node.names
        if module.name == "builtins":
            return ast.Import([ast.alias("__builtin__", "builtins")])
        if module.name in NOT_IN_PYTHON_2:
            return ast.Pass()
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | list[ast.stmt]:
        """Python 2's `from` cannot import a module that is still being imported."""
        if node.module in NOT_IN_PYTHON_2:
            return ast.Pass()
        is_of_a_package = node.module is not None and PROBE.joinpath(*node.module.split(".")).is_dir()
        if is_of_a_package:
            lines = [f"{each.name} = _older.import_module('{node.module}.{each.name}')" for each in node.names]
            return ast.parse("\n".join(lines)).body
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._stand_in(node) or node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._stand_in(node) or self.generic_visit(node)

    def _stand_in(self, node: ast.Name | ast.Attribute) -> ast.expr | None:
        name = ast.unparse(node)
        if isinstance(node.ctx, ast.Load) and name in self._names:
            return _expression(f"_older.{name.replace('.', '_')}")
        return None
