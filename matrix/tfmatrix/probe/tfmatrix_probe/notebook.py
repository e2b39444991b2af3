"""Runs a notebook's code cells in order, in the cell's own IPython."""

import json
import linecache
import os
import re
import subprocess
import sys
from typing import Any, Callable, List

from tfmatrix_probe import events, failures

PIP = (
    r"(?:\S*python[\d.]*\S*\s+-m\s+|\{sys.executable\}\s+-m\s+|uv\s+)?(?:\S*/)?pip[\d.]*(?:\s+-\S+)*\s+(?:un)?install\b"
)
PIP_COMMAND = re.compile(
    r"(^|&&|\|\||;)(\s*)(?:yes\s*\|\s*)?" + PIP + r"(?:\\\n|\"[^\"]*\"|'[^']*'|&(?!&)|[^;&\n])*", re.M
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
    is_strict = RUNS_PYTHON.search(command) and not CLOSES_ITS_INPUT.search(command)
    return ["bash", *(["-o", "pipefail"] if is_strict else []), "-c", command]


def _record_shown_errors(shell: Any) -> List[BaseException]:
    """Magics such as %%time, %%capture and %run show an exception and then return as if all were well."""
    shown: List[BaseException] = []

    def recording(show: Any) -> Callable[..., Any]:
        def record(*args: Any, **kwargs: Any) -> Any:
            error = sys.exc_info()[1]
            if error is not None and not (isinstance(error, SystemExit) and not error.code):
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

    def run_shell(command: str) -> None:
        code = shell.user_ns["_exit_code"] = subprocess.call(_bash(command))
        if code and RUNS_PYTHON.search(without_pip(command)):
            raise subprocess.CalledProcessError(code, command)  # that was the training, so the notebook has not passed
        if code:
            events.emit("note", text="The shell line `%s` exited with status %d." % (command.strip()[:80], code))

    def run_shell_cell(line: str, cell: str) -> None:
        subprocess.check_call(_bash(cell))

    def inert(name: str) -> Callable[[str], None]:
        return lambda line: print("tfmatrix: %%%s is not needed here." % name)

    def load_ext(line: str) -> None:
        if not line.strip().startswith(("tensorboard", "google.colab")):
            plain_load_ext(line)

    shell.system = lambda command: run_shell(shell.var_expand(command, depth=1))
    plain_load_ext = shell.find_line_magic("load_ext")
    magics = shell.magics_manager.magics
    magics["line"].update({name: inert(name) for name in INERT_MAGICS}, load_ext=load_ext, reload_ext=load_ext)
    magics["cell"].update(dict.fromkeys(("shell", "bash", "sh"), run_shell_cell))
    return shell


def run(entry: str) -> None:
    with open(entry, "rb") as stream:
        cells = [cell for cell in json.loads(stream.read())["cells"] if cell["cell_type"] == "code"]
    os.chdir(os.path.dirname(os.path.abspath(entry)))
    sys.path.insert(0, "")
    sys.argv = [entry]
    try:
        shell = _shell()
    except Exception as problem:
        events.emit("cannot-start", text="IPython does not start here: %s: %s" % (type(problem).__name__, problem))
        raise
    shown = _record_shown_errors(shell)
    cache, current = shell.compile.cache, [0]

    def name_by_number(code: str, *args: Any, **kwargs: Any) -> str:
        name = "<cell %d>" % current[0]
        linecache.cache[name] = (len(code), None, code.splitlines(True), name)
        cache(code, *args, **kwargs)
        return name

    shell.compile.cache = name_by_number
    for current[0], cell in enumerate(cells, 1):
        source = "".join(cell.get("source", "")).replace("\r\n", "\n")
        source = COLAB_HOME.sub(lambda match: events.job["work"], source)
        events.emit("moved", where="cell %d" % current[0])
        result = shell.run_cell(source, silent=False)
        error = result.error_before_exec or result.error_in_exec or next(iter(shown), None)
        if isinstance(error, SystemExit):
            raise error
        if error is not None:
            details = failures.describe(error)
            if not details["where"].startswith("cell %d," % current[0]):
                details["where"] = ", from ".join(filter(None, ["cell %d" % current[0], details["where"]]))
            events.emit("exception", **details)
            sys.exit(1)
