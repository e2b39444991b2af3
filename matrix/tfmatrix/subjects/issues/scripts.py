"""Which of an issue's snippets make up its scripts."""

import ast
import builtins
import re
import symtable
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.subjects.issues.passages import Passage
from tfmatrix.subjects.issues.snippets import Snippet, parsed, snippet_in
from tfmatrix.util.errors import UserError

MOST_SCRIPTS = 5
CODE_HEADING = re.compile(r"reproduc|\brepro\b|\bMRE\b|\bMWE\b|minimal", re.I)
LOG_HEADING = re.compile(r"\blogs?\b|\boutput\b|traceback|stack ?trace", re.I)
REMEDY_HEADING = re.compile(r"work-?around|solution|(proposed|suggested|possible) fix", re.I)
NOTEBOOK_LINK = re.compile(r"https?://(colab\.|gist\.|www\.kaggle\.|drive\.google\.)[\w./?=&%#-]{1,200}")
USUAL_IMPORTS = {
    "tf": "import tensorflow as tf",
    "keras": "import keras",
    "np": "import numpy as np",
    "os": "import os",
}
ALWAYS_DEFINED = {*dir(builtins), "__file__", "__builtins__", "__annotations__", "__conditional_annotations__"}
PRINTED_VALUES = ("tf.Tensor", "array", "tensor", "TensorShape", "Array")
"""Output that is valid Python, since it looks like a call."""


@dataclass(frozen=True)
class Script:
    snippets: tuple[Snippet, ...]

    @property
    def typed(self) -> str:
        return "\n".join(snippet.code for snippet in self.snippets)

    @property
    def added_imports(self) -> list[str]:
        undefined = _undefined_names(self.typed, in_functions_too=True)
        return [line for name, line in USUAL_IMPORTS.items() if name in undefined]

    @property
    def code(self) -> str:
        return "\n".join([*self.added_imports, self.typed])

    @property
    def undefined_names(self) -> list[str]:
        """Those at the top level. A function that uses one may never be called."""
        return sorted(_undefined_names(self.typed) - USUAL_IMPORTS.keys())

    @property
    def place(self) -> str:
        return " and ".join(snippet.place for snippet in self.snippets)

    def holds_line(self, number: int) -> bool:
        return any(snippet.first_line <= number <= snippet.last_line for snippet in self.snippets)


@dataclass(frozen=True)
class Chosen:
    scripts: list[Script]
    left_out: list[str]
    """A sentence for each snippet that is not run."""


def choose_scripts(passages: Sequence[Passage]) -> Chosen:
    """A snippet with imports that stands by itself begins a script. Any other goes on from the script before it."""
    snippets = [snippet for snippet in map(snippet_in, passages) if snippet and _is_a_program(snippet)]
    if not snippets:
        fix = "Add a script between two lines of ```, or ask the reporter for one."
        raise UserError("The text has no block of Python code.", _advice_on_a_link(passages) or fix)
    candidates = _meant_to_reproduce(snippets)
    reasons = dict.fromkeys(snippets, "it is not the code that reproduces the issue")
    scripts: list[Script] = []
    has_lost_its_beginning = False
    for snippet in candidates:
        del reasons[snippet]
        if has_lost_its_beginning and not snippet.has_imports:
            reasons[snippet] = "it goes on from code that cannot run"
        elif reason := _add(snippet, scripts):
            reasons[snippet] = reason
            has_lost_its_beginning = not scripts
        else:
            has_lost_its_beginning = False

    refused = [snippet for snippet in candidates if snippet in reasons]
    # Imports alone can be a whole reproduction, but not where the code that was to follow them is unusable.
    if refused and all(map(_only_imports, scripts)):
        problem = f"The code on {refused[0].place} cannot run, because {reasons[refused[0]]}."
        fix = "Complete it in a copy of the text, or ask the reporter for a script that stands alone."
        raise UserError(problem, _advice_on_a_link(passages) or fix)
    for script in scripts[MOST_SCRIPTS:]:
        reasons |= dict.fromkeys(script.snippets, f"only the first {MOST_SCRIPTS} scripts are run")
    left_out = [f"Left out: {snippet.place}, because {reasons[snippet]}." for snippet in snippets if snippet in reasons]
    return Chosen(scripts[:MOST_SCRIPTS], left_out)


def _add(snippet: Snippet, scripts: list[Script]) -> str:
    """Add the snippet to the scripts, or say why it cannot be."""
    if snippet.problem:
        return snippet.problem
    alone = Script((snippet,))
    begins_a_script = not scripts or _imports_a_framework(snippet)
    if begins_a_script and not alone.undefined_names:
        scripts.append(alone)
        return ""
    joined = alone
    if scripts:
        joined = Script((*scripts[-1].snippets, snippet))
    if joined.undefined_names:
        return f"it uses {', '.join(joined.undefined_names[:8])}, which the code never defines"
    scripts[-1] = joined
    return ""


def _meant_to_reproduce(snippets: list[Snippet]) -> list[Snippet]:
    """Where a section of the text is there for the code, the snippets elsewhere only illustrate."""
    in_its_section = [snippet for snippet in snippets if CODE_HEADING.search(snippet.heading)]
    if in_its_section:
        return in_its_section
    return [snippet for snippet in snippets if not REMEDY_HEADING.search(snippet.heading)] or snippets


def _is_a_program(snippet: Snippet) -> bool:
    """A word, a number or a printed tensor is valid Python too."""
    if snippet.has_imports:
        return True
    if LOG_HEADING.search(snippet.heading) and not CODE_HEADING.search(snippet.heading):
        return False
    return any(map(_does_something, parsed(snippet.code).body))


def _does_something(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        value = statement.value
        return isinstance(value, ast.Call) and ast.unparse(value.func) not in PRINTED_VALUES
    return not isinstance(statement, ast.AnnAssign | ast.Pass)


def _only_imports(script: Script) -> bool:
    return all(isinstance(statement, ast.Import | ast.ImportFrom | ast.Pass) for statement in parsed(script.typed).body)


def _imports_a_framework(snippet: Snippet) -> bool:
    return re.search(r"^(import|from) (tensorflow|keras|tf_keras)\b", snippet.code, re.M) is not None


def _undefined_names(code: str, in_functions_too: bool = False) -> set[str]:
    if re.search(r"^\s*from \S+ import \*", code, re.M):
        return set()
    try:
        with warnings.catch_warnings(action="ignore"):
            top = symtable.symtable(code, "issue", "exec")
    except SyntaxError:  # Snippets that are valid apart may clash. The cell's own Python then says so.
        return set()
    tables = [top]
    for table in tables:
        tables += table.get_children()

    used = set()
    defined = set(ALWAYS_DEFINED)
    for table in tables:
        for symbol in table.get_symbols():
            if table is not top and not symbol.is_global():
                continue
            if symbol.is_assigned() or symbol.is_imported():
                defined.add(symbol.get_name())
            elif table is top or in_functions_too:
                used.add(symbol.get_name())
    return {name for name in used - defined if name.isidentifier()}


def _advice_on_a_link(passages: Sequence[Passage]) -> str:
    text = "\n".join(line for passage in passages for line in passage.lines)
    link = NOTEBOOK_LINK.search(text)
    if not link:
        return ""
    return f"tfmatrix follows no links, so paste in the code from {link[0]}"
