"""Writing text and JSON to the terminal."""

import sys

from rich.console import Console
from rich.text import Text

from tfmatrix.model.grid import Result
from tfmatrix.report import text
from tfmatrix.util.files import to_json

STYLES = {"pass": "green", "fail": "bold red", "flaky": "bold magenta", "error": "bold yellow", "skip": "dim"}
KNOWN_STYLE = "cyan"
WIDTH_WITHOUT_A_TERMINAL = 240


def styled(result: Result, width: int = 0) -> Text:
    """The verdict's word in its colour, padded to `width`."""
    word = text.one_line(text.word(result)).ljust(width)
    if result.known:
        return Text(word, KNOWN_STYLE)
    return Text(word, STYLES.get(result.status, ""))


def make_console(stderr: bool = False) -> Console:
    stream = sys.stdout
    if stderr:
        stream = sys.stderr
    width = None
    if not stream.isatty():
        width = WIDTH_WITHOUT_A_TERMINAL
    return Console(file=stream, markup=False, highlight=False, emoji=False, width=width)


def print_line(console: Console, line: str, indent: int = 0) -> None:
    """Print text that may have come from a script as one clean line, and leave its wrapping to the terminal."""
    console.print(" " * indent + text.one_line(line), soft_wrap=True)


def print_json(document: object) -> None:
    sys.stdout.buffer.write(to_json(document))
    sys.stdout.buffer.flush()
