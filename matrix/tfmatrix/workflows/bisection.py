"""Starting a bisection of what a user asked for. The search itself is in `bisect/`."""

from dataclasses import dataclass
from pathlib import Path

from tfmatrix.bundle.opening import check_resumable
from tfmatrix.config.cluster import host_for
from tfmatrix.model.bisection import Bisection, Question
from tfmatrix.runtime.context import Context
from tfmatrix.sources.index import Index
from tfmatrix.workflows.bisect import driver
from tfmatrix.workflows.bisect.planner import Planner
from tfmatrix.workflows.request import Workload


@dataclass(frozen=True)
class FinishedBisection:
    answer: Bisection
    folder: Path


def run_bisection(context: Context, workload: Workload, question: Question, folder: Path | None) -> FinishedBisection:
    check_resumable(folder, workload.matrix)
    planner = Planner(workload.matrix, Index(context), host_for(workload.matrix), workload.scenarios)
    run, answer = driver.bisect(planner, question, folder)
    return FinishedBisection(answer, run.folder)
