"""Bundles for the fuzzer. Random bytes would never pass a zip's checksums, so the bytes choose edits to a valid one."""

import copy
import dataclasses
import io
import json
import zipfile
from pathlib import Path

import atheris

from grids import archive, lock, recorded_run
from support import SAMPLES
from tfmatrix.model.attempt import Attempt, Cause, Comparison, Outcome, Reading, Telemetry, TestOutcome
from tfmatrix.model.bisection import Bisection, Culprit, Question, TestedValue
from tfmatrix.model.lock import CondaPackage
from tfmatrix.model.matrix import Known
from tfmatrix.model.news import Difference, News
from tfmatrix.model.observation import Circumstances, Observation, Observed
from tfmatrix.model.plan import Card, Cell, Host, Shard, Skip
from tfmatrix.sources.settings import CONDA_FORGE
from tfmatrix.store.attempt_files import read_timeline
from tfmatrix.store.observations import save_observed

MOST_EDITS = 6
DEEP = "<deep>"
"""Stands for a nesting that `json` could not write."""
ODD_TEXTS = [
    *("", " ", ".", "..", "../../x", "/x", "a\0b", "a\nb", "x" * 300, "\ud800", "\uffff", "<b>&'\"`|", "{0} %s", "-x"),
    *(
        "(a+)+$",
        "(",
        "0",
        "2",
        "1e999",
        "2.15..",
        "1" * 5000,
        "latest",
        "nightly",
        "9.0",
        "gpu",
        "a @ https://h/a",
        DEEP,
    ),
    *(
        "pass",
        "fail",
        "flaky",
        "error",
        "skip",
        "mismatch",
        "slow",
        "timing",
        "control",
        "pytest",
        "notebook",
        "module",
    ),
    *("tensorflow", "python", "cuda", "cudnn", "device", "as_of", "image", "host", "run", "env.", "param.a", "a::b"),
]
ODD_NUMBERS = [0, 1, -1, 2, 10**9, 2**63, 10**400, 0.5, 1e-320, 1e308, -1e308]
ODD_VALUES = [None, True, False, [], {}, [[]], [""], {"": ""}]
EVENTS = [
    {"e": "start", "t": 1, "pid": 7},
    {"e": "stream", "id": "1", "source": "fit", "trains": True},
    *({"e": "step", "id": "1", "n": n, "t": n, "loss": 1 / n, "seconds": 1} for n in (1, 2, 3)),
    {"e": "end", "t": 5, "pid": 7, "code": 0},
]


def valid_bundles():
    """The members of a real bundle, and of a made-up one that fills in what the real one leaves out."""
    with zipfile.ZipFile(SAMPLES / "format-1.zip") as bundle:
        real = {name: bundle.read(name) for name in bundle.namelist() if not name.endswith((".html", "grid.json"))}
    return [real, _members_of(_rich_run(Path("plain"))), _members_of(_bisection(Path("bisection")))]


def _members_of(run):
    files = sorted(path for path in run.folder.rglob("*") if path.is_file() and path.suffix != ".toml")
    return {str(path.relative_to(run.folder)): path.read_bytes() for path in files}


def _rich_run(folder):
    options = {"fail_if": ("a+",), "requires": ("six",), "reference": ("h5py=2.10.0",), "compare": True}
    run = recorded_run(folder, axes={"env.A": "1", "param.b": "2", "python": "3.11"}, **options)
    plan = run.plan()
    old, new = plan.cells
    on_a_card = new.axes | {"device": "gpu", "gpu": "H100", "cuda": "12.2", "cudnn": "8.9"}
    cells = (old, new, Cell("gpu", "fit", on_a_card, "new"), Cell("no", "fit", old.axes, skip=Skip("no-gpu", "None.")))
    run.save_plan(
        dataclasses.replace(
            plan,
            matrix=dataclasses.replace(plan.matrix, known=(Known({"h5py": ("3.1",)}, ("nan",), "Known."),)),
            cells=cells,
            host=Host("lab", driver="550.54", cards=(Card(0, "", "H100", "9.0", 2**36),)),
            shard=Shard(1, 2, "whole", {cell.id: place for place, cell in enumerate(cells)}),
            pythons={"2.15.1": ("3.10", "3.11")},
        )
    )
    name = "python-3.11.9-0.conda"
    python = CondaPackage("python", "3.11.9", name, f"{CONDA_FORGE}/linux-64/{name}", "1" * 64)
    with_a_source = lock(archive("h5py", "3.1.0"), archive("termcolor", "1.1.0", ".tar.gz"))
    run.save_lock("new", dataclasses.replace(with_a_source, interpreter=(python,), cuda="9.0", cuda_from="/"))

    failure = Outcome("fail", "exception", "Boom.", "exception E b", "fit.py:1", 2, Cause("id", "Why.", "Do."))
    curves = dict.fromkeys(("loss", "step_seconds", "memory"), ((1, 2), (2, 1)))
    telemetry = Telemetry("H100", 2**36, (Reading(0, 50, 2**30, 60, 200.0, ("heat",)), Reading(1, 9)), (79,))
    tests = (TestOutcome("t.py::a", failure, 1, "Detail.", "after-1"), TestOutcome("t.py::b", Outcome("pass")))
    measured = {"curves": curves, "measures": {"peak_memory": 1.0}, "step_seconds": 0.1, "labels": {"python": "3.11"}}
    run.save_attempt(Attempt("gpu", 1, failure, ending="exit", telemetry=telemetry, **measured))
    run.save_attempt(Attempt("gpu", 2, Outcome("pass"), ending="exit", **measured))
    run.save_attempt(Attempt("new", 2, Outcome("pass"), ending="exit", tests=tests))
    run.save_comparison("gpu", Comparison("old", {2: Outcome("fail", "mismatch")}, ("Note.",), "slow", 4.0, "old"))
    run.save_news({"gpu": News("new_failure", True, differences=(Difference("h5py", "2", "3"),))})

    seen = run.attempt_folder("old", 1)
    (seen / "output.log").write_text("hello\n")
    (seen / "events.jsonl").write_text("".join(f"{json.dumps(event)}\n" for event in EVENTS))
    save_observed(seen, Observed(Circumstances(60), {"": Observation("exit", 0, timeline=read_timeline(seen))}))
    return run


def _bisection(folder):
    run = recorded_run(folder, script='{"cells": []}', entry="fit.ipynb", kind="notebook")
    answer = Bisection(
        outcome="found",
        axis="h5py",
        good="2.10.0",
        bad="3.1.0",
        scenario="fit",
        culprits=(Culprit("h5py", "2.10.0", "3.1.0"),),
        evidence=(TestedValue("h5py", "3.1.0", 1, 1),),
        question=Question({"h5py": "2.10.0"}, {"h5py": "3.1.0"}, "a+"),
        text="Found.",
    )
    run.save_bisection(answer)
    return run


def altered(bundles, data):
    """One of the bundles as a zip, with the edits that `data` chooses."""
    choices = atheris.FuzzedDataProvider(data)
    members = dict(choices.PickValueInList(bundles))
    damages_the_zip = choices.ConsumeIntInRange(0, 15) == 15
    for _ in range(choices.ConsumeIntInRange(0, MOST_EDITS)):
        _edit_a_member(members, choices)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as bundle:
        for name, content in members.items():
            bundle.writestr(zipfile.ZipInfo(name), content)
    if damages_the_zip:
        return _overwritten(stream.getvalue(), choices)
    return stream.getvalue()


def _edit_a_member(members, choices):
    # The plan has most of what a bundle can say, so it is chosen most often.
    name = choices.PickValueInList([*members, *["run.json"] * (len(members) // 2)])
    if name not in members:
        return
    match choices.ConsumeIntInRange(0, 19):
        case 19:
            del members[name]
        case 18:
            new_name = choices.PickValueInList([f"{name}/", "", name]) + _text(choices)
            members[new_name.encode(errors="replace").decode()] = members.pop(name)
        case 17:
            members[name] = _overwritten(members[name], choices)
        case _:
            members[name] = _with_another_value(members[name], choices)


def _overwritten(content, choices):
    start = choices.ConsumeIntInRange(0, len(content))
    new = choices.ConsumeBytes(choices.ConsumeIntInRange(1, 8))
    return content[:start] + new + content[start + len(new) :]


def _with_another_value(content, choices):
    try:
        document = [json.loads(content)]
    except (ValueError, RecursionError):
        return _overwritten(content, choices)
    places = list(_places(document))
    holder, key = choices.PickValueInList(places)
    match choices.ConsumeIntInRange(0, 9):
        case 9 if holder is not document:
            del holder[key]
        case 8 if isinstance(holder, dict):
            holder[_text(choices)] = holder.pop(key)
        case 7:
            other_holder, other_key = choices.PickValueInList(places)
            holder[key] = copy.deepcopy(other_holder[other_key])
        case 6:
            holder[key] = choices.PickValueInList(ODD_VALUES)
        case _:
            holder[key] = _of_the_same_type(holder[key], choices)
    return json.dumps(document[0]).replace(f'"{DEEP}"', "[" * 5000 + "]" * 5000).encode()


def _places(holder):
    """Each list or table in a document, with each of its keys."""
    keys = holder if isinstance(holder, dict) else range(len(holder))
    for key in keys:
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])


def _of_the_same_type(value, choices):
    """Such a value gets past the check of types, to the code that uses it."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return choices.PickValueInList(ODD_NUMBERS)
    if isinstance(value, list):
        return [*value, value[-1] if value else _text(choices)]
    if isinstance(value, dict):
        return value | {_text(choices): next(iter(value.values()), _text(choices))}
    return _text(choices)


def _text(choices):
    if choices.ConsumeBool():
        return choices.ConsumeUnicode(choices.ConsumeIntInRange(0, 16))
    return choices.PickValueInList(ODD_TEXTS)
