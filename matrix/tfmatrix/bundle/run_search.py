"""Looking through all that a bundle will be made from, so that a secret found in one place goes from every other."""

import contextlib
from collections.abc import Mapping, Sequence

import msgspec

from tfmatrix.bundle.file_contents import FileContent
from tfmatrix.bundle.private_words import PrivateWords, private_words
from tfmatrix.bundle.project_files import Project
from tfmatrix.bundle.secret_search import SecretSearch
from tfmatrix.model.grid import Result
from tfmatrix.model.plan import Plan
from tfmatrix.report import text
from tfmatrix.store.run import Run
from tfmatrix.util.errors import UserError

LOG_MARGIN = 4000
"""This much more of a log is searched than is kept, so that the cut cannot part a secret from its name."""
LOGS = {"output.log": True, "stacks.txt": False}
"""For each, whether its end is the part to keep."""
PASSING_LOG_DIVISOR = 20


def private_words_of(
    run: Run, plan: Plan, results: Sequence[Result], projects: Mapping[str, Project], log_bytes: int
) -> PrivateWords:
    search = SecretSearch()
    for name, scenario in plan.scenarios.items():
        for source in scenario.sources:
            FileContent(source, run.script_folder(scenario) / source, is_script=True).search(search)
        _search_project(projects[name], search)

    limits = {result.folder: log_limit(result, log_bytes) for result in results if result.status == "pass"}
    limits |= {result.folder: log_limit(result, log_bytes) for result in results if result.status != "pass"}
    for folder, limit in limits.items():
        for log, from_end in LOGS.items():
            search.text(text.clean(run.text(folder, log, limit + LOG_MARGIN, from_end)), is_prose=True)

    for cell in plan.cells:
        outcomes = [(attempt.outcome, attempt.tests) for attempt in run.attempts(cell.id)]
        search.record(msgspec.to_builtins([outcomes, run.comparison(cell.id)], str_keys=True))
    for lock in filter(None, map(run.lock, plan.environments)):
        search.record([lock.notes, [archive.url for archive in lock.archives]])
    search.record(msgspec.to_builtins([run.bisection(), run.why(), run.findings()], str_keys=True))
    return private_words(plan, search)


def log_limit(result: Result, log_bytes: int) -> int:
    if result.status == "pass":
        return log_bytes // PASSING_LOG_DIVISOR
    return log_bytes


def _search_project(project: Project, search: SecretSearch) -> None:
    for name, file in project.files.items():
        FileContent(name, file.path).search(search)
    for path in project.credentials:
        with contextlib.suppress(UserError):
            search.file_of_credentials(path.name, FileContent(path.name, path).text)
    search.known_forms("\n".join([*project.files, *project.left_out]))
