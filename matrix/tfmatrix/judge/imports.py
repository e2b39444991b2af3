"""Whether the framework that a cell names is the one that its script imported."""

import dataclasses

from tfmatrix.judge import endings
from tfmatrix.judge.findings import error
from tfmatrix.judge.gist import gist
from tfmatrix.judge.setting import Setting
from tfmatrix.judge.signatures import headline, without_particulars
from tfmatrix.model.attempt import Outcome
from tfmatrix.model.kinds import Kind
from tfmatrix.model.observation import Observation
from tfmatrix.model.plan import OTHER_BACKENDS, Cell
from tfmatrix.model.signatures import signature_of
from tfmatrix.model.timeline import ProbeEvent, Raised
from tfmatrix.util import versions

TENSORFLOW = "tensorflow"


def broken_import(seen: Observation, setting: Setting) -> Outcome | None:
    """An error if the framework did not import, or if the script put something else in its place."""
    if overruled := _overruled_backend(seen, setting.cell):
        return overruled
    needed = _framework_of(setting.cell)
    imports = [event for event in seen.timeline.all("imported") if event.get("name", TENSORFLOW) == needed]
    if not imports:
        return _never_imported(needed, seen, setting)
    if needed == TENSORFLOW:
        return _shadowed(imports[-1], setting)
    return None


def _overruled_backend(seen: Observation, cell: Cell) -> Outcome | None:
    """Many scripts set KERAS_BACKEND themselves. Such a run says nothing of the backend that the cell names."""
    choice = seen.timeline.last("keras-backend")
    if not choice or choice.get("name") == cell.keras_backend:
        return None
    problem = f"Keras ran on {choice.get('name')}, not {cell.keras_backend}, because the script chose its own backend."
    fix = 'Remove that line, or write it as os.environ.setdefault("KERAS_BACKEND", ...).'
    return error(Kind.NOT_CHECKED, f"{problem} {fix}")


def _framework_of(cell: Cell) -> str:
    if cell.keras_backend in OTHER_BACKENDS:
        return cell.keras_backend
    return TENSORFLOW


def _never_imported(needed: str, seen: Observation, setting: Setting) -> Outcome | None:
    timeline = seen.timeline
    if raised := timeline.raised("import-failed"):
        return _import_raised(needed, raised)
    if timeline.is_importing:
        ending = endings.from_ending(seen, setting.options)
        if ending:
            return _import_ended(needed, ending, timeline.raised())
    does_without_tensorflow = needed != TENSORFLOW or bool(timeline.last("backend"))
    if setting.import_error and not does_without_tensorflow:
        return _does_not_import(needed, _last_error(setting.import_error))
    return None


def _import_ended(framework: str, ending: Outcome, raised: Raised | None) -> Outcome:
    if raised and ending.kind in (Kind.EXCEPTION, Kind.OOM):
        return _import_raised(framework, raised)
    return _does_not_import(framework, ending.message, ending.raised)


def _import_raised(framework: str, raised: Raised) -> Outcome:
    outcome = _does_not_import(framework, gist(raised), raised.type)
    signature = signature_of(Kind.IMPORT, without_particulars(headline(raised)))
    return dataclasses.replace(outcome, signature=signature)


def _does_not_import(framework: str, detail: str, raised: str = "") -> Outcome:
    name = OTHER_BACKENDS.get(framework, "TensorFlow")
    signature = signature_of(Kind.IMPORT, without_particulars(detail))
    return Outcome("error", Kind.IMPORT, f"{name} does not import: {detail}", signature, raised=raised)


def _shadowed(imported: ProbeEvent, setting: Setting) -> Outcome | None:
    found = versions.try_parse(imported["version"])
    installed = versions.try_parse(setting.tensorflow)
    if installed is None:
        return None
    if found is not None and found.release == installed.release:
        return None
    text = f"`import tensorflow` found {imported['file']}, not TensorFlow {setting.tensorflow}. Rename that file."
    return Outcome("error", Kind.IMPORT, text, signature_of(Kind.IMPORT, "shadowed"))


def _last_error(traceback: str) -> str:
    lines = [line for line in traceback.splitlines() if line.strip()]
    for line in reversed(lines):
        if "Error: " in line and not line.startswith(" "):
            return line
    return lines[-1] if lines else "it gave no reason."
