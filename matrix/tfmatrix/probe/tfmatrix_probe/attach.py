"""Sets the probe up in one process."""

import atexit
import contextlib
import faulthandler
import importlib
import os
import sys
from types import ModuleType
from typing import IO, Iterator, List

from tfmatrix_probe import backends, events, failures, imports, own_card, positions, steps, workers

_stack_files: List[IO[str]] = []
"""They are held here so that they stay open for faulthandler."""
_depth_of_imports = 0
_changes: List[ModuleType] = []


def attach() -> None:
    if events.job:
        return
    events.load()
    if not events.job["serve"]:
        begin()
    atexit.register(workers.finish)
    atexit.register(steps.finish)
    _watch_imports_of_backends()
    own_card.register()
    workers.register()
    workers.watch_this_program()
    sys.meta_path.insert(0, imports.Finder())
    if events.job["watch"]:
        _watch_training()
    if events.job["gpu"]:
        from tfmatrix_probe import gpu

        gpu.register()
    _change_what_the_job_asks()


def _change_what_the_job_asks() -> None:
    """A job that asks for none of these leaves the script as it was written, and loads none of their modules."""
    job = events.job
    wanted = {
        "seeding": job.get("seed") is not None,
        "alike": job["compare"],
        "compared": job["compare"] or job.get("prints"),
        "undrawn": job.get("undrawn"),
        "switches": job.get("switches"),
        "tracing.entries": job.get("trace"),
    }
    for name, is_wanted in wanted.items():
        if is_wanted:
            module = importlib.import_module("tfmatrix_probe.%s" % name)
            module.register()
            _changes.append(module)


def begin_script() -> None:
    """Some changes belong to the script's own process, and not to those that it starts."""
    for module in _changes:
        if hasattr(module, "begin"):
            module.begin()


def _watch_imports_of_backends() -> None:
    """The import of a library under test is followed from start to end. That of another is only noted."""
    under_test = ("tensorflow", events.job["backend"])
    for name in backends.NAMES:
        if name in under_test:
            imports.around[name] = _importing
        else:
            imports.on_import(name, _note_other_backend)
    if events.job["backend"]:
        imports.on_import(backends.KERAS_CONFIG, _note_choice_of_keras)


def _note_choice_of_keras(config: ModuleType) -> None:
    events.emit("keras-backend", name=backends.of_keras())


def _note_other_backend(module: ModuleType) -> None:
    events.emit("backend", name=module.__name__)


@events.harmless("the training")
def _watch_training() -> None:
    from tfmatrix_probe import estimator_hooks, input_hooks, keras_hooks, loop_hooks, optimizer_hooks, session_hooks

    keras_hooks.register()
    loop_hooks.register()
    input_hooks.register()
    optimizer_hooks.register()
    session_hooks.register()
    estimator_hooks.register()


def begin() -> None:
    """Start what belongs to a cell, and so not to the process that warm cells are forked from."""
    _begin_process()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_begin_forked)
    if events.job["linked"]:
        from tfmatrix_probe import links

        links.copy_before_writing()


@events.harmless("the stacks")
def _begin_process() -> None:
    positions.start()
    path = os.path.join(events.job["out"], "stacks-%d" % os.getpid())
    file = open(path, "a")  # noqa: SIM115
    _stack_files.append(file)
    faulthandler.enable(file)
    faulthandler.register(events.job["stack_signal"], file)


def _begin_forked() -> None:
    del steps.final_checks[:]  # TensorFlow's threads do not survive a fork, so the parent's checks could hang.
    workers.begin_forked()
    _begin_process()


@contextlib.contextmanager
def _importing(module: ModuleType) -> Iterator[None]:
    global _depth_of_imports
    name = module.__name__
    is_outermost = _depth_of_imports == 0
    _depth_of_imports += 1
    if is_outermost:
        events.emit("importing", name=name)
    try:
        yield
    except BaseException as error:
        if is_outermost:
            events.emit("import-failed", **failures.describe(error))
        raise
    finally:
        _depth_of_imports -= 1
    if is_outermost:
        _report_imported(name, module)


def _report_imported(name: str, module: ModuleType) -> None:
    loaded = sys.modules.get(name, module)  # A module may put another in its own place.
    version = str(getattr(loaded, "__version__", ""))
    git = str(getattr(loaded, "__git_version__", ""))
    file = getattr(module, "__file__", "")
    events.emit("imported", name=name, version=version, git=git, file=file)
