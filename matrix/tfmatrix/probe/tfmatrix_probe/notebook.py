"""Runs a notebook's code cells in order, in the cell's own IPython."""

import json
import linecache
import os
import re
import subprocess
import sys
from typing import Any, Callable, List, Optional

from tfmatrix_probe import events, failures

PIP_COMMAND = re.compile(
    r"(^|&&|\|\||;)(\s*)"  # A command starts here.
    r"(?:yes\s*\|\s*)?"  # `yes` may answer its questions.
    r"(?:\S*python[\d.]*\S*\s+-m\s+|\{sys.executable\}\s+-m\s+|uv\s+)?"  # Python or uv may run pip.
    r"(?:\S*/)?pip[\d.]*(?:\s+-\S+)*\s+(?:un)?install\b"
    r"(?:\\\n|\"[^\"]*\"|'[^']*'|&(?!&)|[^;&\n])*",  # The arguments reach to the command's end.
    re.M,
)
COLAB_HOME = re.compile(r"(?<=[\s'\"=])/content(?![\w.-])")
RUNS_PYTHON = re.compile(r"(^|[\s/;&|])(python[\d.]*|pytest)\s")
CLOSES_ITS_INPUT = re.compile(r"\|\s*(head|grep)\b|\byes\s*\|")
INERT_MAGICS = ("pip", "matplotlib", "tensorboard", "tensorflow_version", "config")


def without_pip(command: str) -> str:
    """What these commands install is in the lock already, and they must not replace the TensorFlow under test."""
    return PIP_COMMAND.sub(r"\1\2true ", command)


def _bash(command: str) -> List[str]:
    """A Python that fails must fail its pipeline, unless the pipeline may be what ended it."""
    command = without_pip(command)
    if RUNS_PYTHON.search(command) and not CLOSES_ITS_INPUT.search(command):
        return ["bash", "-o", "pipefail", "-c", command]
    return ["bash", "-c", command]


def _record_shown_errors(shell: Any) -> List[BaseException]:
    """Magics such as %%time, %%capture and %run show an exception and then return as if all were well."""
    shown: List[BaseException] = []

    def recording(show: Any) -> Callable[..., Any]:
        def record(*args: Any, **kwargs: Any) -> Any:
            error = sys.exc_info()[1]
            is_a_clean_exit = isinstance(error, SystemExit) and not error.code
            if error is not None and not is_a_clean_exit:
                shown.append(error)
            return show(*args, **kwargs)

        return record

    shell.showtraceback = recording(shell.showtraceback)
    shell.showsyntaxerror = recording(shell.showsyntaxerror)
    return shown


def _shell() -> Any:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config)
    shell.run_line_magic("colors", "nocolor")

    def system(command: str) -> None:
        expanded = shell.var_expand(command, depth=1)  # The variables are those of this function's caller.
        _run_shell_line(shell, expanded)

    shell.system = system
    _replace_magics(shell)
    return shell


def _run_shell_line(shell: Any, command: str) -> None:
    code = subprocess.call(_bash(command))
    shell.user_ns["_exit_code"] = code
    if not code:
        return
    if RUNS_PYTHON.search(without_pip(command)):  # That was the training, so the notebook has not passed.
        raise subprocess.CalledProcessError(code, command)
    beginning = command.strip()[:80]
    events.emit("note", text="The shell line `%s` exited with status %d." % (beginning, code))


def _run_shell_cell(line: str, cell: str) -> None:
    subprocess.check_call(_bash(cell))


def _inert_magic(name: str) -> Callable[[str], None]:
    def magic(line: str) -> None:
        print("tfmatrix: %%%s is not needed here." % name)

    return magic


def _replace_magics(shell: Any) -> None:
    plain_load_ext = shell.find_line_magic("load_ext")

    def load_ext(line: str) -> None:
        if not line.strip().startswith(("tensorboard", "google.colab")):
            plain_load_ext(line)

    magics = shell.magics_manager.magics
    for name in INERT_MAGICS:
        magics["line"][name] = _inert_magic(name)
    for name in ("load_ext", "reload_ext"):
        magics["line"][name] = load_ext
    for name in ("shell", "bash", "sh"):
        magics["cell"][name] = _run_shell_cell


class _CellNames:
    """Makes IPython name the code that it compiles after the number of the cell that is running."""

    def __init__(self, shell: Any) -> None:
        self.number = 0
        self._plain_cache = shell.compile.cache
        shell.compile.cache = self._cache

    def _cache(self, code: str, *args: Any, **kwargs: Any) -> str:
        name = "<cell %d>" % self.number
        linecache.cache[name] = (len(code), None, code.splitlines(True), name)
        self._plain_cache(code, *args, **kwargs)
        return name


def _code_cells(path: str) -> List[Any]:
    with open(path, "rb") as stream:
        notebook = json.loads(stream.read())
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def _source_of(cell: Any) -> str:
    """The cell's code, with the working folder in the place of Colab's."""
    source = "".join(cell.get("source", ""))
    source = source.replace("\r\n", "\n")
    return COLAB_HOME.sub(lambda match: events.job["work"], source)


def _error_of(result: Any, shown: List[BaseException]) -> Optional[BaseException]:
    raised: List[Optional[BaseException]] = [result.error_before_exec, result.error_in_exec]
    for error in raised:
        if error:
            return error
    if shown:
        return shown[0]
    return None


def _report_error(error: BaseException, number: int) -> None:
    details = failures.describe(error)
    cell = "cell %d" % number
    where = details["where"]
    if not where:
        details["where"] = cell
    elif not where.startswith(cell + ","):
        details["where"] = "%s, from %s" % (cell, where)
    events.emit("exception", **details)


def run(entry: str) -> None:
    cells = _code_cells(entry)
    os.chdir(os.path.dirname(os.path.abspath(entry)))
    sys.path.insert(0, "")
    sys.argv = [entry]
    try:
        shell = _shell()
    except Exception as problem:
        events.emit("cannot-start", text="IPython does not start here: %s: %s" % (type(problem).__name__, problem))
        raise
    shown = _record_shown_errors(shell)
    names = _CellNames(shell)

    for number, cell in enumerate(cells, 1):
        names.number = number
        source = _source_of(cell)
        events.emit("moved", where="cell %d" % number)
        result = shell.run_cell(source, silent=False)
        error = _error_of(result, shown)
        if isinstance(error, SystemExit):
            raise error
        if error is not None:
            _report_error(error, number)
            sys.exit(1)
