"""Attempts in a fresh process on this host. A warm start and a Slurm job build on this."""

import contextlib
import datetime
import traceback
from pathlib import Path

from tfmatrix.executors.base import Assignment, needs_quiet
from tfmatrix.executors.host_sharing import HostSharing
from tfmatrix.executors.judgement import judged
from tfmatrix.executors.observer import NotWarm, Observer
from tfmatrix.executors.refusals import refuse
from tfmatrix.executors.working_files import WorkingFiles
from tfmatrix.gpu.cards import Cards
from tfmatrix.model.attempt import Attempt, Outcome
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.plan import Plan
from tfmatrix.runtime.context import Context
from tfmatrix.store.observations import save_observed
from tfmatrix.store.run import Run
from tfmatrix.util.errors import Cancelled, UserError
from tfmatrix.watch.zygote import Zygote


class FreshExecutor:
    def __init__(self, context: Context, run: Run, plan: Plan) -> None:
        self.context = context
        self.run = run
        self.plan = plan
        self.files = WorkingFiles(context, run, plan)
        self.sharing = HostSharing(context)
        self._cards = Cards(context, plan.host.cards)

    def make(self, assignment: Assignment) -> Attempt:
        folder = self.run.begin_attempt(assignment.cell.id, assignment.number)
        return self.make_in(folder, assignment)

    def close(self) -> None:
        """Each process ends with its attempt, so nothing is left to end."""

    def make_in(
        self, folder: Path, assignment: Assignment, zygote: Zygote | None = None, warm_note: str = ""
    ) -> Attempt:
        """With `zygote`, the process is forked from that one, and `NotWarm` may be raised."""
        try:
            return self._make_in(folder, assignment, zygote, warm_note)
        except (Cancelled, NotWarm):
            raise
        except CellError as error:
            failure = error
        except OSError as error:
            failure = CellError(Kind.HOST, f"The host failed: {error}.")
        except UserError as error:  # What was checked before the run, such as its data, has changed since.
            failure = CellError(Kind.HOST, str(error))
        except Exception as error:
            # A fault of tfmatrix's own must cost one cell, and never read as the scenario's.
            problem = f"tfmatrix itself failed on this cell ({error!r}). Please report that, with the log."
            failure = CellError(Kind.HOST, problem, traceback.format_exc())
        self.context.stop.check()  # A shutdown also ends the engine and the tools, which is no error of the cell's.
        return refuse(assignment, failure, folder)

    def _make_in(self, folder: Path, assignment: Assignment, zygote: Zygote | None, warm_note: str) -> Attempt:
        cell = assignment.cell
        started = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        with contextlib.ExitStack() as stack:
            card = None
            if cell.on_gpu:
                card = stack.enter_context(self._cards.hold(cell.axes.get("gpu", "")))
            was_alone = stack.enter_context(self.sharing.take(needs_quiet(self.plan, assignment)))
            show = stack.enter_context(self.context.events.activity(cell.id, announce=False))

            observer = Observer(self.context, self.plan, self.files, assignment, show, card, zygote)
            observed = observer.observe(folder, warm_note)
            save_observed(folder, observed)
            unjudged = Attempt(
                cell.id,
                assignment.number,
                Outcome("planned"),
                assignment.role,
                started=started,
                alone=was_alone() and zygote is None,
                labels=assignment.held.labels,
                warm=zygote is not None,
            )
            attempt = judged(unjudged, observed, self.plan, cell, folder)
            if card and attempt.telemetry and attempt.telemetry.lost:
                self._cards.lost[card.uuid] = attempt.telemetry.lost
        return attempt
