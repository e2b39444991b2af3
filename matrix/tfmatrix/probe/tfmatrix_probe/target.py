"""Runs the cell's target as `__main__`, and reports how it ended."""

import builtins
import os
import sys
import types
from importlib.machinery import SourceFileLoader
from typing import Any, Dict

from tfmatrix_probe import attach, events, failures, host_signs, steps, workers


def main() -> None:
    attach.attach()
    job = events.job
    if job["serve"]:
        from tfmatrix_probe import warm

        warm.serve()
    if job.get("writable"):
        from tfmatrix_probe import confinement

        confinement.confine([*job["writable"], *filter(None, [os.environ.get("CUDA_CACHE_PATH")])])
    job["is_main"] = True
    host_signs.record_signals()
    events.emit("start")

    # Python 3.6 would clear the launcher's globals once nothing held it.
    launcher = sys.modules["__main__"]  # noqa: F841
    sys.argv = [job["entry"], *job["args"]]
    sys.path[0] = job["work"]
    start = OWN_STARTS.get(job["kind"], _by_python_words)
    try:
        attach.begin_script()
        start(job["entry"])
    except SystemExit as leaving:
        _report_exit(leaving.code)
        raise
    except BaseException as error:
        events.emit("exception", **failures.describe(error))
        failures.show(error)
        _report_end(1)
        sys.exit(1)
    _report_end(0)


def _report_exit(code: object) -> None:
    """`code` is what the target gave `sys.exit`: nothing, a status or a message."""
    if code is None:
        _report_end(0)
    elif isinstance(code, int):
        _report_end(code)
    elif code:
        _report_end(1, str(code))
    else:
        _report_end(1)


def _report_end(code: int, message: str = "") -> None:
    events.emit("end", code=code, message=message, **host_signs.at_end())
    steps.finish()
    workers.report_status_check()


def _new_main() -> types.ModuleType:
    module = types.ModuleType("__main__")
    sys.modules["__main__"] = module
    return module


def _script(entry: str) -> None:
    path = os.path.join(events.job["work"], entry)
    namespace = vars(_new_main())
    namespace["__file__"] = path
    namespace["__builtins__"] = builtins
    sys.path[0] = os.path.dirname(path)
    _execute(path, namespace)


def _execute(path: str, namespace: Dict[str, Any]) -> None:
    namespace["__loader__"] = SourceFileLoader("__main__", path)
    namespace["__cached__"] = None
    with open(path, "rb") as stream:
        code = compile(stream.read(), path, "exec", dont_inherit=True)
    exec(code, namespace)


def _module(name: str) -> None:
    import runpy

    _new_main()
    runpy._run_module_as_main(name)  # type: ignore[attr-defined]  # This is what `python -m` itself calls.


def _notebook(entry: str) -> None:
    from tfmatrix_probe import notebook

    notebook.run(entry)


def _suite(entry: str) -> None:
    from tfmatrix_probe import suite

    suite.run(entry)


def _by_python_words(entry: str) -> None:
    """Do what `python WORDS ENTRY` does, but in this process, where the probe is."""
    import runpy

    words = events.job["python_words"]
    if not words:
        runpy.run_path(os.path.join(events.job["work"], entry), run_name="__main__")
    elif words[0] == "-m":
        sys.argv = [*words[1:], *sys.argv]
        _module(sys.argv[0])
    else:
        option, code = words[:2]
        sys.argv = [option, *words[2:], *sys.argv]
        exec(code, vars(_new_main()))


OWN_STARTS = {"script": _script, "module": _module, "notebook": _notebook, "pytest": _suite}
"""A kind of target that is not here starts by its `python_words`, so a new one needs nothing in the probe."""
