"""Running one failing cell again from a finished bundle, as its reader would."""

import dataclasses
import os
import re
import tempfile
from pathlib import Path

from tfmatrix.backends.table import is_container
from tfmatrix.bundle.issue import worst_first
from tfmatrix.bundle.reproduction import Check, Trial, not_checked
from tfmatrix.judge.signatures import without_particulars
from tfmatrix.model.grid import Result
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Plan
from tfmatrix.report import text
from tfmatrix.runtime.context import Context
from tfmatrix.util import units
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.watch.setup import SETUP_FAILED
from tfmatrix.workflows.flags import OptionFlags
from tfmatrix.workflows.overrides import Overrides
from tfmatrix.workflows.rerun import open_earlier_run, run_again

LONGEST_QUOTE = 250
INTERRUPTED = "The check was interrupted."


def check_bundle(context: Context, plan: Plan, trial: Trial) -> Check:
    """`plan` is that of the run from which the bundle was made. Nothing that goes wrong here costs the bundle."""
    failure = trial.failure
    if plan.matrix.submit:
        return not_checked("The run's cells were Slurm jobs, which may be too much for this host.", failure.cell)
    duration = units.duration(failure.seconds)
    context.events.notice(
        f"Running one failing cell from {trial.bundle}, which took {duration} in the run."
        " `bundle --no-check` skips this."
    )
    try:
        results = _run_again(context, plan, trial)
    except Cancelled:
        return not_checked(INTERRUPTED, failure.cell)
    except UserError as error:
        return not_checked(error.problem, failure.cell)
    except OSError as error:
        return not_checked(f"The host failed: {error.strerror}.", failure.cell)
    if context.stop.is_set():
        return not_checked(INTERRUPTED, failure.cell)

    check = _compared(trial, results)
    if check.result == "reproduced" and _could_see_the_project(plan, trial):
        reason = "It failed again, but it names the project's own folder, which the local backend does not hide."
        return not_checked(reason, failure.cell)
    return check


def _run_again(context: Context, plan: Plan, trial: Trial) -> tuple[Result, ...]:
    """A rerun brings the cell's reference along, if it had one."""
    options = plan.matrix.options
    backend: str | None = plan.backend
    if plan.matrix.untrusted and not is_container(plan.backend):
        backend = None  # A stranger's code leaves the sandbox only when a command says so.
    repeat = None
    if trial.failure.status != "flaky":
        repeat = 1
    flags = OptionFlags(backend=backend, only=(trial.failure.cell,), repeat=repeat)
    if not plan.matrix.untrusted:
        flags = dataclasses.replace(
            flags, base_image=options.base_image, gpus=options.gpus, cuda_from=options.cuda_from
        )
    with (
        tempfile.TemporaryDirectory(prefix="tfmatrix-check-") as scratch,
        open_earlier_run(os.fspath(trial.bundle), Overrides(option_flags=flags), only_failed=False) as earlier,
    ):
        return run_again(context, earlier, Path(scratch, "run")).grid.cells


def _compared(trial: Trial, results: tuple[Result, ...]) -> Check:
    before = trial.failure
    of_the_cell = [result for result in results if result.cell == before.cell]
    # A suite that stops before its tests has one result for them all.
    same_test = [result for result in of_the_cell if result.id == before.id]
    now = next(iter(same_test or worst_first(of_the_cell) or of_the_cell), None)
    if now is None:
        return not_checked("The cell did not run.", before.cell)
    if _fail_alike(now, trial):
        return Check("reproduced", cell=before.cell)

    message = now.message[:LONGEST_QUOTE]
    setup_failed = now.kind == Kind.BUILD and now.message.startswith(SETUP_FAILED)
    could_not_run = now.status in ("skip", "planned", "error") and now.kind not in (Kind.IMPORT, Kind.NOT_CHECKED)
    if could_not_run and not setup_failed:
        return not_checked(f"The cell could not run here: {message}", before.cell)
    if now.status == "pass":
        return Check("not-reproduced", "The cell passed.", before.cell)
    return Check("not-reproduced", f"It ended in another way, as {text.word(now)}: {message}", before.cell)


def _fail_alike(now: Result, trial: Trial) -> bool:
    """Where a secret was removed from the message, it is the bundle's own message that must come again."""
    before = trial.failure
    if now.status in ("pass", "skip") or now.kind != before.kind:
        return False
    if now.signature == trial.signature:
        return True
    return without_particulars(now.message) == without_particulars(before.message)


def _could_see_the_project(plan: Plan, trial: Trial) -> bool:
    """Outside a container, a script that has the absolute path of its project or its data still finds them."""
    if is_container(plan.backend) or plan.matrix.untrusted:
        return False
    folders = [scenario.folder for scenario in plan.scenarios.values() if not scenario.bundled]
    folders += [mount.partition(":")[0] for mount in plan.matrix.options.data]
    if not folders:
        return False
    any_folder = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, folders))})(?![\w.-])")
    packed = trial.contents.plan()
    texts = [*packed.matrix.options.args, packed.matrix.options.setup or "", *trial.failure.axes.values()]
    for path in trial.contents.folder.glob("scripts/**/*"):
        if path.is_file():
            texts.append(path.read_text(encoding="utf-8", errors="replace"))
    return any(map(any_folder.search, texts))
