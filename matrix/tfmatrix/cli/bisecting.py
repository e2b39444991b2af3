"""`bisect`."""

import contextlib
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfmatrix.cli.console import attended, print_json
from tfmatrix.cli.flags import joined_lists, spread_settings
from tfmatrix.config.axes import parse_settings
from tfmatrix.config.cluster import host_for
from tfmatrix.config.options import check_pattern
from tfmatrix.engine import runs
from tfmatrix.report.text import clean
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import Exit, UserError
from tfmatrix.workflows.bisect import driver
from tfmatrix.workflows.bisect.prober import Planner
from tfmatrix.workflows.request import at_flag, requested


def bisect(targets: Sequence[str], out: str | None, resume: bool, as_json: bool, **values: Any) -> Exit:
    if not (targets or values["module"]):
        raise UserError("There is nothing to bisect.", "Name a script: tfmatrix bisect repro.py --good 2.8 --bad 2.15")
    folder = Path(out) if out else None
    runs.check_folder(folder, resume)
    question = _question(values)
    with contextlib.ExitStack() as stack:
        matrix, scenarios = requested(targets, values, stack)
        context = stack.enter_context(attended(show_results=False))
        planner = Planner(matrix, Index(context), host_for(matrix), scenarios)
        run, answer = driver.bisect(planner, question, folder)
    if as_json:
        print_json(answer)
    else:
        print(f"\n{clean(answer.text)}\nProbes, reports and this text: {run.folder}")
    return Exit.ERROR if answer.outcome == "inconclusive" else Exit.OK


def _question(values: dict[str, Any]) -> driver.Question:
    with at_flag("--good"):
        good = parse_settings(values["good"]) if values["good"] else None
    with at_flag("--bad"):
        bad = parse_settings(values["bad"] or ["latest"])
    with at_flag("--match"):
        check_pattern(values["match"] or "")
    blame = not values["no_blame"]
    return driver.Question(good, bad, values["match"], values["any_failure"], values["confidence"], blame, _command())


def _command() -> str:
    """This command, without what belongs to this one run of it."""
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    own = spread_settings(joined_lists(words[:cut]))
    kept = [
        word
        for position, word in enumerate(own)
        if word.partition("=")[0] not in ("--out", "--resume", "--json") and own[position - 1] != "--out"
    ]
    return shlex.join(["tfmatrix", *kept, *words[cut:]])
