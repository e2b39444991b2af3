"""Joining a script and the local modules that it imports into one file."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tfmatrix.shrinking import names
from tfmatrix.shrinking.edits import (
    IMPORTS,
    expression,
    imports_in,
    parents_in,
    parse,
    replace_nodes,
    text_of,
)

MAIN_GUARDS = ("__name__ == '__main__'", "'__main__' == __name__")


@dataclass(eq=False)
class _Module:
    path: PurePosixPath
    """A package without an `__init__.py` has the path of one all the same."""
    tree: ast.Module
    exports: dict[str, "str | _Module"] = field(default_factory=dict)
    """For each of its global names, the name in the joined file, or the local module that it stands for."""
    is_begun: bool = False

    @property
    def name(self) -> str:
        return self.path.parent.name if self.path.stem == "__init__" else self.path.stem


def flattened(entry: str, sources: Mapping[str, str]) -> str:
    """`sources` has the text of each file, by its path in the project. It may raise SyntaxError."""
    return _Joiner(PurePosixPath(entry), sources).joined()


class _Joiner:
    def __init__(self, entry: PurePosixPath, sources: Mapping[str, str]) -> None:
        self._modules: dict[PurePosixPath, _Module] = {}
        for name, text in sources.items():
            self._modules[PurePosixPath(name)] = _Module(PurePosixPath(name), parse(text, name))
        self._main = self._modules[entry]
        self._roots = [entry.parent, PurePosixPath(), PurePosixPath("src")]
        self._taken = set().union(*(names.all_names(module.tree) for module in self._modules.values()))
        self._meanings = {module: self._meanings_in(module) for module in list(self._modules.values())}

    def joined(self) -> str:
        body = self._body_of(self._main)
        futures = [each for each in body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
        others = [each for each in body if each not in futures]
        return text_of(ast.Module(_without_repeated_imports([*futures, *others]), []))

    def _body_of(self, module: _Module) -> list[ast.stmt]:
        """Its statements, with those of each module that it is the first to import."""
        if module.is_begun:
            return []
        module.is_begun = True
        if module is not self._main:
            _prepare_to_be_imported(module)
        self._keep_its_names_apart(module)

        statements = list(module.tree.body)
        brought_in: dict[ast.stmt, list[ast.stmt]] = {}
        targets: dict[str, str | _Module] = {}
        for statement in statements:
            brought_in[statement] = []
            for node in imports_in(statement):
                brought_in[statement] += self._follow(node, module, targets)
        module.exports |= targets

        emptied = [node for node in imports_in(module.tree) if not node.names]
        replace_nodes(module.tree, dict.fromkeys(emptied))
        self._point_at(targets, module)
        body = []
        for statement in statements:
            body += brought_in[statement]
            if statement not in emptied:
                body.append(statement)
        return body

    def _meanings_in(self, module: _Module) -> set[tuple[str, str]]:
        """Each name that it binds in any scope, with a text that is the same only where the name means the same."""
        meanings = set()
        for node in ast.walk(module.tree):
            if not isinstance(node, IMPORTS):
                meanings |= {(name, str(module.path)) for name in names.bound_by(node)}
                continue
            for alias in node.names:
                package = getattr(node, "module", "") or ""
                origin = f"{package}.{alias.name}".strip(".")
                if isinstance(node, ast.Import) and not alias.asname:
                    origin = names.imported_as(alias)
                if not self._way_to(package or alias.name, getattr(node, "level", 0), module):
                    meanings.add((names.imported_as(alias), origin))
        return meanings

    def _keep_its_names_apart(self, module: _Module) -> None:
        """The script keeps its own names. A module's name changes if any other file binds it to something else."""
        own = self._meanings.get(module, set())
        elsewhere = set().union(*(meanings for other, meanings in self._meanings.items() if other is not module))
        clashing = {name for name, _ in elsewhere - own}
        defined = {name for name, _ in own} & names.local_names(module.tree)
        new_names = {}
        if module is not self._main:
            for name in sorted(defined & clashing):
                new_names[name] = names.free_name(f"{module.name}_{name}", self._taken)
        names.rename(module.tree, new_names)
        module.exports |= {name: new_names.get(name, name) for name in defined}

    def _follow(
        self, node: ast.Import | ast.ImportFrom, importer: _Module, targets: dict[str, "str | _Module"]
    ) -> list[ast.stmt]:
        """Take the local names out of an import, add them to `targets`, and return the code that it would run."""
        code = []
        for alias in list(node.names):
            if isinstance(node, ast.Import):
                way = self._way_to(alias.name, 0, importer)
            else:
                way = self._way_to(node.module or "", node.level, importer)
            if not way:
                continue
            node.names.remove(alias)
            for outer, inner in zip([None, *way], way, strict=False):
                code += self._body_of(inner)
                if outer:
                    outer.exports.setdefault(inner.name, inner)

            innermost = way[-1]
            if isinstance(node, ast.Import):
                targets[names.imported_as(alias)] = innermost if alias.asname else way[0]
            elif alias.name == "*":
                targets |= innermost.exports
            elif alias.name in innermost.exports:
                targets[names.imported_as(alias)] = innermost.exports[alias.name]
            elif submodule := self._module_at(innermost.path.parent / alias.name):
                code += self._body_of(submodule)
                targets[names.imported_as(alias)] = submodule
            else:
                targets[names.imported_as(alias)] = alias.name
        return code

    def _way_to(self, dotted: str, level: int, importer: _Module) -> list[_Module]:
        """The packages that lead to a module, and then the module. It is empty unless the module is local."""
        roots = [*self._roots, importer.path.parent]
        if level:
            roots = list(importer.path.parents)[level - 1 : level]
        parts = dotted.split(".") if dotted else []
        for root in roots:
            places = [root.joinpath(*parts[:count]) for count in range(1, len(parts) + 1)] or [root]
            way = [module for module in map(self._module_at, places) if module]
            if len(way) == len(places):
                return way
        return []

    def _module_at(self, place: PurePosixPath) -> _Module | None:
        package = place / "__init__.py"
        file = PurePosixPath(f"{place}.py")
        if package not in self._modules and file in self._modules:
            return self._modules[file]
        if any(place in path.parents for path in self._modules):
            return self._modules.setdefault(package, _Module(package, ast.Module([], [])))
        return None

    def _point_at(self, targets: Mapping[str, "str | _Module"], module: _Module) -> None:
        """Make each use of an imported name, such as `data.load`, a use of its name in the joined file."""
        parents = parents_in(module.tree)
        replacements: dict[ast.AST, ast.expr] = {}
        for name, target in targets.items():
            if isinstance(target, str):
                continue
            for read in names.reads_of(module.tree, name):
                node, found = _followed(read, target, parents)
                replacements[node] = _reference_to(found, node)
        names.rename(module.tree, {name: target for name, target in targets.items() if isinstance(target, str)})
        replace_nodes(module.tree, replacements)


def _followed(read: ast.expr, module: _Module, parents: Mapping[ast.AST, ast.AST]) -> tuple[ast.expr, "str | _Module"]:
    """The longest chain of attributes from `read` that stays among the local modules, and what it names."""
    node = read
    target: str | _Module = module
    while isinstance(target, _Module) and isinstance(parent := parents[node], ast.Attribute):
        target = target.exports.get(parent.attr, parent.attr)
        node = parent
    return node, target


def _reference_to(target: "str | _Module", node: ast.expr) -> ast.expr:
    """A module that is passed around as a value becomes a namespace."""
    if isinstance(target, str):
        return ast.Name(target, getattr(node, "ctx", ast.Load()))
    members = [f"{name}={value}" for name, value in sorted(target.exports.items()) if isinstance(value, str)]
    return expression(f"__import__('types').SimpleNamespace({', '.join(members)})")


def _prepare_to_be_imported(module: _Module) -> None:
    tree = module.tree
    guards = [each for each in tree.body if isinstance(each, ast.If) and ast.unparse(each.test) in MAIN_GUARDS]
    replace_nodes(tree, {guard: guard.orelse for guard in guards})
    own_path = {read: ast.Constant(f"./{module.path}") for read in names.reads_of(tree, "__file__")}
    replace_nodes(tree, dict(own_path.items()))


def _without_repeated_imports(body: list[ast.stmt]) -> list[ast.stmt]:
    kept = []
    seen = set()
    for statement in body:
        text = ast.unparse(statement) if isinstance(statement, IMPORTS) else None
        if text is None or text not in seen:
            kept.append(statement)
        seen.add(text)
    return kept
