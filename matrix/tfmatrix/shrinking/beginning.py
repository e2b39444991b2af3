"""The one file that a reduction begins with, made of a script, a module or a notebook."""

import ast
import re
from pathlib import Path

from tfmatrix.model.scenario import Scenario
from tfmatrix.shrinking.edits import IMPORTS, parse, text_of
from tfmatrix.shrinking.flattening import flattened
from tfmatrix.subjects.imports import module_files, source_text
from tfmatrix.subjects.kinds.module import Module
from tfmatrix.subjects.kinds.notebook import Notebook
from tfmatrix.subjects.notebooks import WRITTEN_FILE, code_cells
from tfmatrix.subjects.table import kind_of
from tfmatrix.util.errors import UserError

RUNS_ITS_BODY = re.compile(r"\s*%%(time|capture|prun)\b.*")
TIMED_LINE = re.compile(r"^([ \t]*)%time[ \t]+", re.MULTILINE)
MAGIC_LINE = re.compile(r"^([ \t]*)(?:[!%][A-Za-z./ ]|\w+ *= *[!%])(?:.*\\\n)*.*", re.MULTILINE)
MOST_LINES = 20_000


def entry_file(scenario: Scenario, scripts: Path) -> str:
    """The path of the file that runs as `__main__`. `scripts` is the folder that holds the scenario's sources."""
    kind = kind_of(scenario)
    if kind.has_tests:
        raise UserError(f"{scenario.entry} is a suite of tests.", "Name a script that calls the failing test's code.")
    if scenario.kind != Module.name:
        return scenario.entry
    main = f"{scenario.entry}.__main__"
    files = module_files(scripts, main) or module_files(scripts / "src", main)
    if not files:
        raise UserError(f"The code of {scenario.entry} is not in the project.", "Name its folder with --project.")
    return str(files[-1].relative_to(scripts))


def sources_of(scenario: Scenario, scripts: Path) -> dict[str, str]:
    """The Python of each of its files."""
    if scenario.kind != Notebook.name:
        return {name: source_text(scripts / name) for name in scenario.sources}
    sources = {name: source_text(scripts / name) for name in scenario.sources if name != scenario.entry}
    code = []
    for cell in code_cells(scripts / scenario.entry):
        written = WRITTEN_FILE.match(cell)
        if written and written["path"].strip().endswith(".py"):
            sources[str(Path(scenario.entry).parent / written["path"].strip())] = written["text"]
        else:
            code.append(_python_of(cell))
    return sources | {scenario.entry: "\n".join(code)}


def _python_of(cell: str) -> str:
    """Its shell lines and magics are left out."""
    if header := RUNS_ITS_BODY.match(cell):
        cell = cell[header.end() :]
    if cell.lstrip().startswith("%%"):
        return ""
    try:
        parse(cell)
    except SyntaxError:
        return MAGIC_LINE.sub(r"\1pass", TIMED_LINE.sub(r"\1", cell))
    return cell


def count_lines(sources: dict[str, str]) -> int:
    return sum(len(text.splitlines()) for text in sources.values())


def one_file(entry: str, sources: dict[str, str], arguments: tuple[str, ...]) -> str:
    lines = count_lines(sources)
    if lines > MOST_LINES:
        problem = f"{entry} and the modules that it imports have {lines:,} lines, and the limit is {MOST_LINES:,}."
        raise UserError(problem, "Install the parts that are not at fault as a package, with -r.")
    try:
        source = flattened(entry, sources)
    except SyntaxError as error:
        problem = f"{error.filename}:{error.lineno} is not Python that tfmatrix can read: {error.msg}."
        raise UserError(problem, "Correct it, or run tfmatrix on a Python that is as new as the script's.") from None
    except RecursionError:
        raise UserError(f"The code of {entry} is nested too deeply.", "Split its longest expression.") from None
    if not arguments:
        return source
    return with_prelude(source, f"import sys\nsys.argv += {list(arguments)!r}")


def with_prelude(source: str, prelude: str) -> str:
    """Put lines at the top, below any import from `__future__`. An import that is there already is not repeated."""
    tree = parse(source)
    imported = {ast.unparse(statement) for statement in tree.body if isinstance(statement, IMPORTS)}
    added = parse(prelude).body
    repeated = imported.intersection(map(ast.unparse, added))
    futures = [each for each in tree.body if isinstance(each, ast.ImportFrom) and each.module == "__future__"]
    others = [each for each in tree.body if each not in futures and ast.unparse(each) not in repeated]
    return text_of(ast.Module([*futures, *added, *others], []))
