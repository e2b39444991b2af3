"""Under `--compare`, records what a model gives and what the script prints, to be held against another cell's."""

import collections
import linecache
import os
import re
import sys
from types import FrameType
from typing import Any, Callable, Dict, Iterable, Optional, Tuple

from tfmatrix_probe import events, frames, tensors

FIRST_CALLS = 3
"""After these calls from one line, only the 4th, 8th, 16th and so on are recorded."""
MOST_ARRAYS = 300
MOST_ELEMENTS = 8192
MOST_PRINTS_OF_A_LINE = 200
MOST_PRINTS = 5000
LONGEST_PRINT = 4000
HAS_A_NUMBER = re.compile(r"\d|\bnan\b|\binf\b", re.I)
SPEAKS_FOR_ITS_CALLER = ("logging", "absl", "pprint", "codecs")
harmless = events.harmless("the results")
_calls: "collections.Counter[Tuple[str, frames.Site]]" = collections.Counter()
_totals: "collections.Counter[str]" = collections.Counter()
_unfinished: Dict[frames.Site, str] = {}


@harmless
def result(what: str, outputs: Iterable[Any], site: frames.Site) -> None:
    """`what` is `prediction`, `evaluation` or `validation`."""
    if not events.job["compare"] or not events.job.get("is_main"):
        return
    _calls[what, site] += 1
    call = _calls[what, site]
    is_a_power_of_two = call & (call - 1) == 0
    if call > FIRST_CALLS and not is_a_power_of_two:
        return
    for number, array in enumerate(tensors.arrays_of_floats(outputs)):
        _totals["arrays"] += 1
        if _totals["arrays"] > MOST_ARRAYS:
            return
        file = "array-%d-%d" % (os.getpid(), next(events.serial))
        leading = array.flat[:MOST_ELEMENTS].astype("float64")
        leading.tofile(os.path.join(events.job["out"], file))
        facts = {"where": frames.where(site), "call": call, "output": number, "precision": array.dtype.name}
        events.emit("array", name=what, shape=array.shape, file=file, **facts)


@harmless
def trained(stream_id: str, variables: Iterable[Any]) -> None:
    if events.job["compare"]:
        distinct = {id(each): each for each in variables}.values()  # A function may have been traced twice.
        weights = [(tensors.name_of(each), [int(length) for length in each.shape]) for each in distinct]
        events.emit("trainable", id=stream_id, weights=weights)


def register() -> None:
    """Results are reported by the hooks that see them, so nothing is attached here."""


def begin() -> None:
    for stream in sys.stdout, sys.stderr:
        stream.write = _recording(stream.write)  # type: ignore[method-assign]


def _recording(write: Callable[[str], int]) -> Callable[[str], int]:
    def recording_write(text: str) -> int:
        written = write(text)
        _after_write(text, sys._getframe(1))
        return written

    return recording_write


@harmless
def _after_write(text: str, caller: FrameType) -> None:
    """`print` writes each of its words by itself, so they are gathered up to the end of the line."""
    site = _speaker(caller)
    if site is None:
        return
    text = (_unfinished.pop(site, "") + text)[:LONGEST_PRINT]
    if not text.endswith(("\n", "\r")) and len(text) < LONGEST_PRINT:
        _unfinished[site] = text
        return
    _calls["print", site] += 1
    call = _calls["print", site]
    if call > MOST_PRINTS_OF_A_LINE or _totals["prints"] >= MOST_PRINTS or not HAS_A_NUMBER.search(text):
        return
    _totals["prints"] += 1
    source = linecache.getline(*site).strip()[:300]
    events.emit("printed", where=frames.where(site), call=call, text=text.strip(), source=source)


def _speaker(caller: FrameType) -> Optional[frames.Site]:
    """The script's line that wrote, or None for a library's own output, such as Keras' progress bar."""
    for frame in frames.outwards(caller):
        filename = frame.f_code.co_filename
        if filename.startswith(frames.PROBE):
            continue
        if frames.is_users(filename):
            return filename, frame.f_lineno
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in SPEAKS_FOR_ITS_CALLER:
            break
    return None
