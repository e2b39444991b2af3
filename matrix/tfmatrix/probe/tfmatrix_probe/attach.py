"""Sets the probe up in one process."""

import atexit
import contextlib
import faulthandler
import os
import sys
from types import ModuleType
from typing import IO, Iterator, List

from tfmatrix_probe import backends, events, failures, imports, own_card, positions, steps, workers

_stacks: List[IO[str]] = []
_depth_of_imports = [0]


def attach() -> None:
    if events.job:
        return
    events.load()
    if not events.job["serve"]:
        begin()
    atexit.register(workers.finish)
    atexit.register(steps.finish)
    for name in {"tensorflow", events.job["backend"]} & set(backends.NAMES):
        imports.around[name] = _importing
    for name in set(backends.NAMES) - set(imports.around):
        imports.on_import(name, lambda module: events.emit("backend", name=module.__name__))
    own_card.register()
    workers.register()
    workers.watch_this_program()
    sys.meta_path.insert(0, imports.Finder())
    if events.job["watch"]:
        from tfmatrix_probe import input_hooks, keras_hooks, loop_hooks, optimizer_hooks, session_hooks

        for hooks in keras_hooks, loop_hooks, input_hooks, optimizer_hooks, session_hooks:
            hooks.register()
    if events.job["gpu"]:
        from tfmatrix_probe import gpu

        gpu.register()
    if events.job["compare"]:
        from tfmatrix_probe import alike

        alike.register()


def begin() -> None:
    """What belongs to a cell, and so not to the process that warm cells are forked from."""
    _begin_process()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_begin_forked)
    if events.job["linked"]:
        from tfmatrix_probe import links

        links.copy_before_writing()


@events.harmless("the stacks")
def _begin_process() -> None:
    positions.start()
    _stacks.append(open(os.path.join(events.job["out"], "stacks-%d" % os.getpid()), "a"))  # noqa: SIM115
    faulthandler.enable(_stacks[-1])
    faulthandler.register(events.job["stack_signal"], _stacks[-1])


def _begin_forked() -> None:
    steps.final_checks.clear()  # TensorFlow's threads do not survive a fork, so the parent's checks could hang
    workers.begin_forked()
    _begin_process()


@contextlib.contextmanager
def _importing(module: ModuleType) -> Iterator[None]:
    name = module.__name__
    outermost = not _depth_of_imports[0]
    _depth_of_imports[0] += 1
    if outermost:
        events.emit("importing", name=name)
    try:
        yield
    except BaseException as error:
        if outermost:
            events.emit("import-failed", **failures.describe(error))
        raise
    finally:
        _depth_of_imports[0] -= 1
    if outermost:
        loaded = sys.modules.get(name, module)
        version, git = (str(getattr(loaded, each, "")) for each in ("__version__", "__git_version__"))
        events.emit("imported", name=name, version=version, git=git, file=getattr(module, "__file__", ""))
