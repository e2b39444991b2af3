"""The Python in one passage, without the prompts, shell lines, prose and output that were pasted with it."""

import ast
import re
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix.subjects.issues.passages import Passage

OTHER_LANGUAGES = ("c", "cc", "cpp", "c++", "java", "kotlin", "swift", "js", "json", "yaml", "toml", "diff", "mlir")
FIRST_PROMPT = re.compile(r"\s*(>>>|In \[\d*\]:)( |$)")
PROMPT = re.compile(r"\s*(>>>|\.\.\.:?|In \[\d*\]:)( |$)")
SHELL_LINE = re.compile(r"(?P<indent>\s*)(?P<command>(!(?!=)|%%?[a-z]+\b(?! *[),(])|\$ |pip3? install ).*)")
IMPORT = re.compile(r"import [\w.]+( as \w+)?\s*($|[,;#])|from [\w.]+ import ")
TRACEBACK = re.compile(r"Traceback \(most recent call last\)")
START_OF_OUTPUT = re.compile(
    r"Traceback \(|-{20}|\d{4}-\d\d-\d\d |[IWEF]\d{4} |WARNING:|[\w.]*(Error|Exception)(: |$)|(Output|Result|Log)s?:"
)
SENTENCE = re.compile(r"[^\W\d_][\w']*[,:]? [^\W\d_][^=]*|https?://\S+|[A-Z]\w*[:.!]|\*\*.*|</?\w+>")
STATEMENT_WORD = re.compile(r"(import|from|def|class|with|for|while|if|elif|else|try|except|return|print|raise)\b")


@dataclass(frozen=True)
class Snippet:
    heading: str
    first_line: int
    last_line: int
    code: str
    problem: str = ""
    """Why it is not valid Python, with the line of the whole text."""
    changes: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        if self.first_line == self.last_line:
            return f"line {self.first_line}"
        return f"lines {self.first_line} to {self.last_line}"

    @property
    def has_imports(self) -> bool:
        return any(IMPORT.match(line.strip()) for line in self.code.split("\n"))


def snippet_in(passage: Passage) -> Snippet | None:
    """None unless the passage is valid Python, or has an import and so was meant to be."""
    if passage.language in OTHER_LANGUAGES:
        return None
    changes = []
    lines = list(passage.lines)
    if passage.is_code:
        lines = textwrap.dedent("\n".join(lines)).split("\n")
    if _is_a_session(lines):
        lines = [_typed_at_the_prompt(line) for line in lines]
        changes.append("Its prompts, and the output between them, are left out.")

    first_import = _first_import(lines)
    if first_import is None and not passage.is_code:
        return None
    start = _start(lines, first_import or 0, passage.is_code)
    lines = _before_the_output(lines[start:])
    if _syntax_error(lines) and any(map(SHELL_LINE.match, lines)):
        lines = [_without_shell_command(line) for line in lines]
        changes.append("Its shell commands and magics are not run.")
    lines = _before_the_prose(lines)

    error = _syntax_error(lines)
    if not lines or (error and first_import is None):
        return None
    first_line = passage.first_line + start
    problem = ""
    if error:
        problem = f"line {first_line + (error.lineno or 1) - 1} is not valid Python: {error.msg}"
    code = "\n".join(lines) + "\n"
    return Snippet(passage.heading, first_line, first_line + len(lines) - 1, code, problem, tuple(changes))


def parsed(code: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(code)


def _syntax_error(lines: Sequence[str]) -> SyntaxError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile("\n".join(lines), "issue", "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError):
        return SyntaxError("it holds a NUL character, or is nested too deeply")
    return None


def _is_a_session(lines: Sequence[str]) -> bool:
    """A script may have prompts in a docstring."""
    return any(map(FIRST_PROMPT.match, lines)) and _syntax_error(lines) is not None


def _typed_at_the_prompt(line: str) -> str:
    prompt = PROMPT.match(line)
    if not prompt:
        return ""
    return line[prompt.end() :]


def _first_import(lines: Sequence[str]) -> int | None:
    """An import that a traceback quotes is none."""
    for number, line in enumerate(lines):
        if TRACEBACK.search(line):
            break
        if IMPORT.match(line):
            return number
    return None


def _start(lines: Sequence[str], first_import: int, is_code: bool) -> int:
    """In a block, the code begins after the last sentence above its first import."""
    if not is_code:
        return first_import
    start = 0
    if _syntax_error(lines[:first_import]):
        sentences = [number for number in range(first_import) if _is_a_sentence(lines[number])]
        start = max(sentences, default=-1) + 1
    while start < first_import and not lines[start].strip():
        start += 1
    return start


def _is_a_sentence(line: str) -> bool:
    if STATEMENT_WORD.match(line) or SHELL_LINE.match(line):
        return False
    return bool(SENTENCE.fullmatch(line.rstrip()) and _syntax_error([line]))


def _before_the_output(lines: list[str]) -> list[str]:
    """`ValueError: bad` is valid Python, so output is known by its look. Inside a string, it is part of the code."""
    for number, line in enumerate(lines):
        if START_OF_OUTPUT.match(line) and not _ends_inside_a_string(lines[:number]):
            return lines[:number]
    return lines


def _ends_inside_a_string(lines: Sequence[str]) -> bool:
    code = "\n".join(lines)
    return any(code.count(quote * 3) % 2 for quote in "'\"")


def _without_shell_command(line: str) -> str:
    shell = SHELL_LINE.match(line)
    if not shell:
        return line
    return f"{shell['indent']}pass  # {shell['command']}"


def _before_the_prose(lines: list[str]) -> list[str]:
    """Only a sentence ends the code. To cut it at a mistyped line would run half a script, and miss its error."""
    if _syntax_error(lines):
        for number, line in enumerate(lines):
            if _is_a_sentence(line) and not _syntax_error(lines[:number]):
                lines = lines[:number]
                break
    while lines and not lines[-1].strip():
        lines = lines[:-1]
    return lines
