"""The one way into a bundle. It gives a confined plan, and locks that can fetch nothing until they are admitted."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tfmatrix.bundle import lock_checks, trust
from tfmatrix.bundle.unpacking import is_bundle, unpack
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Matrix
from tfmatrix.model.plan import Plan, Skip
from tfmatrix.sources.index import Index
from tfmatrix.store.run import GRID_FILE, PLAN_FILE, Run
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import remove_tree


class StrangersRun(Run):
    """An unpacked bundle, or a run that was made from one."""

    def __init__(self, folder: Path, bundle: str) -> None:
        """`bundle` is the path of the zip on this host."""
        super().__init__(folder, durable=False)
        unchecked = Run(folder)
        self._plan = trust.confined(unchecked, bundle)
        self._unchecked_locks: dict[str, Lock] = {}
        self._locks: dict[str, Lock] = {}
        for key, spec in self._plan.environments.items():
            lock = unchecked.lock(key)
            if lock and spec.tensorflow:
                self._unchecked_locks[key] = lock
                self._locks[key] = lock_checks.described(lock)

    def plan(self) -> Plan:
        return self._plan

    def lock(self, key: str) -> Lock | None:
        """Until `admit` accepts it, a lock has names and versions for reports, and nothing to build from."""
        return self._locks.get(key)

    def admit(self, key: str, index: Index, on_host: bool) -> Skip | None:
        """Make an environment's lock whole, or say why the environment is not built here."""
        lock = self._unchecked_locks.get(key)
        refusal = lock_checks.refusal(self._plan.environments[key], lock, index, on_host)
        if lock and refusal is None:
            self._locks[key] = lock_checks.with_this_hosts_cuda(lock)
        return refusal


def open_run(word: str, stack: ExitStack) -> Run:
    """A run's folder, or a bundle unpacked into a folder that lasts as long as `stack`."""
    if is_bundle(word):
        return open_bundle(word, stack)
    return Run.existing(Path(word))


def open_to_repeat(word: str, stack: ExitStack) -> Run:
    """As `open_run`, for running its cells again. A run that was made from a bundle stays a stranger's code."""
    if is_bundle(word):
        return open_bundle(word, stack)
    run = Run.existing(Path(word))
    if not run.has_plan:
        raise UserError(f"{run.folder} holds only a report, with no scripts or locks.", "Name a run behind it.")
    matrix = run.plan().matrix
    if matrix.untrusted:
        return StrangersRun(run.folder, matrix.bundle)
    return run


def open_bundle(path: str, stack: ExitStack) -> StrangersRun:
    temporary = tempfile.TemporaryDirectory(prefix="tfmatrix-bundle-")
    folder = Path(stack.enter_context(temporary))
    unpack(path, folder)
    if not Run(folder).has_plan:
        problem = f"{path} is not a tfmatrix bundle: it has no {PLAN_FILE}."
        raise UserError(problem, "Make one with `tfmatrix bundle`.")
    try:
        run = StrangersRun(folder, os.path.abspath(path))
        _leave_only_what_was_checked(run)
    except UserError as error:
        problem = error.problem.replace(f"{folder}/", "")  # The folder is about to be removed.
        raise UserError(problem, error.fix).at(path) from None
    return run


def _leave_only_what_was_checked(run: StrangersRun) -> None:
    """Whoever reads the folder by its path then gets no more than `run` gives. The grid is derived from the records."""
    try:
        (run.folder / GRID_FILE).unlink(missing_ok=True)
        remove_tree(run.folder / "environments")
        run.save_plan(run.plan())
        for key in run.plan().environments:
            if lock := run.lock(key):
                run.save_lock(key, lock)
        for scenario in run.plan().scenarios.values():
            run.script_folder(scenario).mkdir(parents=True, exist_ok=True)
        # These hold patterns, which could take for ever to match, and all that was packed is meant to be copied.
        for path in run.folder.rglob(".gitignore"):
            path.write_bytes(b"")
    except OSError as error:
        raise UserError(f"{error.filename} cannot be written: {error.strerror}.", trust.ASK_AGAIN) from None


def check_resumable(folder: Path | None, matrix: Matrix) -> None:
    """A resumed run keeps its old cells, and they would run with the trust that the new ones have."""
    if folder is None or not Run(folder).has_plan:
        return
    Run(folder).refuse_links()
    was_untrusted = Run(folder).plan().matrix.untrusted
    if was_untrusted and not matrix.untrusted:
        problem = f"The run in {folder} was made from a bundle or an issue, so only one of those can resume it."
        raise UserError(problem, "Repeat the command that began it, or name another folder.")
    if matrix.untrusted and not was_untrusted:
        raise UserError(
            f"The run in {folder} is your own, so a bundle or an issue cannot resume it.", "Name another folder."
        )
