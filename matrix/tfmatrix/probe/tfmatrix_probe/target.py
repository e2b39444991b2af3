"""Runs the cell's script, module, notebook or test suite as `__main__`."""

import builtins
import os
import sys
import types
from importlib.machinery import SourceFileLoader

from tfmatrix_probe import attach, events, failures, steps, workers


def main() -> None:
    attach.attach()
    job = events.job
    if job["serve"]:
        from tfmatrix_probe import warm

        warm.serve()
    events.job["is_main"] = True
    events.emit("start")
    launcher = sys.modules["__main__"]  # noqa: F841  Python 3.6 would clear its globals once nothing held it
    sys.argv = [job["entry"], *job["args"]]
    sys.path[0] = job["work"]
    try:
        {"script": _script, "module": _module, "notebook": _notebook, "pytest": _suite}[job["kind"]](job["entry"])
    except SystemExit as leaving:
        code = leaving.code
        _end(code if isinstance(code, int) else int(code is not None), "" if isinstance(code, int) else str(code or ""))
        raise
    except BaseException as error:
        events.emit("exception", **failures.describe(error))
        failures.show(error)
        _end(1)
        sys.exit(1)
    _end(0)


def _end(code: int, message: str = "") -> None:
    events.emit("end", code=code, message=message)
    steps.finish()
    workers.report_status_check()


def _script(entry: str) -> None:
    path = os.path.join(events.job["work"], entry)
    module = types.ModuleType("__main__")
    vars(module).update(
        __file__=path, __builtins__=builtins, __loader__=SourceFileLoader("__main__", path), __cached__=None
    )
    sys.modules["__main__"] = module
    sys.path[0] = os.path.dirname(path)
    with open(path, "rb") as stream:
        code = compile(stream.read(), path, "exec", dont_inherit=True)
    exec(code, vars(module))


def _module(name: str) -> None:
    import runpy

    sys.modules["__main__"] = types.ModuleType("__main__")
    runpy._run_module_as_main(name)  # type: ignore[attr-defined]  # what `python -m` itself calls


def _notebook(entry: str) -> None:
    from tfmatrix_probe import notebook

    notebook.run(entry)


def _suite(entry: str) -> None:
    from tfmatrix_probe import suite

    suite.run(entry)
