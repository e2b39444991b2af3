"""Where a boundary also crosses from Keras 2 to Keras 3, the newer TensorFlow with Keras 2 tells the two apart."""

from tfmatrix.model.bisection import Culprit
from tfmatrix.model.keras_versions import has_keras_3
from tfmatrix.model.lock import Lock
from tfmatrix.workflows.bisect.searcher import Searcher
from tfmatrix.workflows.bisect.settings import Settings
from tfmatrix.workflows.switching import Change, Subject, source_of

KERAS_NAMES = ("keras", "keras-nightly")


def blame_keras(searcher: Searcher, bad: Settings, good_lock: Lock, bad_lock: Lock) -> tuple[Culprit | None, str]:
    """Keras, if it is at fault, and a note on what was found. Both are empty if there was nothing to try."""
    if has_keras_3(good_lock.tensorflow) or not has_keras_3(bad_lock.tensorflow):
        return None, ""
    runner = searcher.runner
    cell = runner.cell(bad)
    subject = Subject(cell.axes, source_of(runner.evaluator, cell))
    switches = [switch for switch in subject.switches() if switch.package == "tf-keras"]
    if not switches:
        return None, ""
    change = Change(tuple(switches))
    fails = searcher.fails(bad | change.settings(subject), f"the bad end with {change.title}")
    if fails is None:
        return None, "Keras also changes from 2 to 3 there, and the script could not be tested with tf_keras."
    if fails:
        return None, f"It still fails with {change.title}, so Keras 3 is not at fault."
    culprit = Culprit("keras", _keras_in(good_lock), _keras_in(bad_lock))
    to_paste = "; ".join(change.to_paste(subject).splitlines())
    cell_in_words = f"TensorFlow {bad_lock.tensorflow} on Python {bad_lock.python}"
    return culprit, f"{cell_in_words} passes with {change.title}: {to_paste}"


def _keras_in(lock: Lock) -> str:
    """The oldest releases hold Keras inside themselves."""
    for name in KERAS_NAMES:
        if name in lock.versions:
            return lock.versions[name]
    return lock.tensorflow
