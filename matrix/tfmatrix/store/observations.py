"""Keeping what the judge was given of an attempt, so that newer rules can be given the same."""

import dataclasses
import os
from pathlib import Path
from typing import TypeVar

from tfmatrix.model.observation import Observation, Observed
from tfmatrix.model.stored_observation import Extent, StoredObservation, StoredProcess
from tfmatrix.model.timeline import Timeline
from tfmatrix.store import formats
from tfmatrix.store.attempt_files import EVENTS_FILE, OUTPUT_FILE, files_in, read_output, read_stacks, read_timeline
from tfmatrix.store.names import leads_outside, stays_inside
from tfmatrix.util.errors import UserError
from tfmatrix.util.files import is_plain_file
from tfmatrix.util.nesting import is_too_deep

K = TypeVar("K")
T = TypeVar("T")
OBSERVATION_FILE = "observation.json"
NOT_STORED = "It has no observations, which bundles and the runs of older versions lack."
LACKS_EVENTS = f"Its {EVENTS_FILE} lacks some of what was seen."


class Incomplete(Exception):
    """An attempt's folder does not hold all that the judge was given. The text says what it lacks."""


def save_observed(folder: Path, observed: Observed) -> None:
    """`Run.save_attempt` forces the file to disk, with the attempt's others."""
    processes = {}
    for place, seen in observed.processes.items():
        processes[place] = _to_store(seen, folder / place)
    formats.OBSERVATION.write(folder / OBSERVATION_FILE, StoredObservation(observed.circumstances, processes))


def has_observed(folder: Path) -> bool:
    return is_plain_file(folder / OBSERVATION_FILE)


def load_observed(folder: Path) -> Observed:
    """Raises `Incomplete` unless it can give back all that was saved."""
    if not has_observed(folder):
        raise Incomplete(NOT_STORED)
    try:
        stored = formats.OBSERVATION.read(folder / OBSERVATION_FILE)
    except UserError as error:
        raise Incomplete(error.problem) from None
    if "" not in stored.processes:
        raise Incomplete(f"Its {OBSERVATION_FILE} lacks the first process.")
    processes = {}
    for place, process in stored.processes.items():
        if not stays_inside(place) or leads_outside(folder / place, folder):
            raise Incomplete(f"Its {OBSERVATION_FILE} names a folder that is not the attempt's.")
        _check_files(process, folder, place)
        processes[place] = _restored(process, folder / place)
    return Observed(stored.circumstances, processes)


def _to_store(seen: Observation, folder: Path) -> StoredProcess:
    stuck = seen.stuck
    if stuck:
        stuck = dataclasses.replace(stuck, stacks="")
    return StoredProcess(
        ending=seen.ending,
        exit_code=seen.exit_code,
        seconds=seen.seconds,
        quiet_seconds=seen.quiet_seconds,
        forbidden_line=seen.forbidden_line,
        forbidden_in_tests=seen.forbidden_in_tests,
        stuck=stuck,
        telemetry=seen.telemetry,
        notes=seen.notes,
        crashes=seen.crashes,
        extent=_extent_of(seen.timeline),
        sizes={path.name: path.stat().st_size for path in files_in(folder)},
    )


def _restored(process: StoredProcess, folder: Path) -> Observation:
    stuck = process.stuck
    if stuck:
        stuck = dataclasses.replace(stuck, stacks=read_stacks(folder))
    timeline = read_timeline(folder)
    _cut_back(timeline, process.extent)
    return Observation(
        ending=process.ending,
        exit_code=process.exit_code,
        seconds=process.seconds,
        quiet_seconds=process.quiet_seconds,
        timeline=timeline,
        output=read_output(folder),
        forbidden_line=process.forbidden_line,
        stuck=stuck,
        telemetry=process.telemetry,
        notes=process.notes,
        crashes=process.crashes,
        forbidden_in_tests=process.forbidden_in_tests,
    )


def _check_files(process: StoredProcess, folder: Path, place: str) -> None:
    """The run may be a stranger's, so nothing outside the attempt's folder is looked at."""
    for name in (OUTPUT_FILE, *process.sizes):
        path = folder / place / name
        is_there = os.path.isfile(path) and not leads_outside(path, folder)
        if not is_there or path.stat().st_size != process.sizes.get(name):
            raise Incomplete(f"Its {Path(place, name)} is missing or has changed.")


def _extent_of(timeline: Timeline) -> Extent:
    return Extent(
        steps={str(key): len(stream.steps) for key, stream in timeline.streams.items()},
        looks={str(key): len(stream.looks) for key, stream in timeline.streams.items()},
        memory={str(pid): len(samples) for pid, samples in timeline.memory.items()},
        events={str(name): len(events) for name, events in timeline.events.items()},
        positions=tuple(timeline.positions.values()),
    )


def _cut_back(timeline: Timeline, extent: Extent) -> None:
    """Forget what the process reported after the judge's last look at it."""
    _keep_only(timeline.streams, extent.steps)
    for key, stream in timeline.streams.items():
        _shorten(stream.steps, extent.steps[str(key)])
        _shorten(stream.looks, extent.looks.get(str(key), 0))

    _keep_only(timeline.memory, extent.memory)
    for pid, samples in timeline.memory.items():
        _shorten(samples, extent.memory[str(pid)])

    _keep_only(timeline.events, extent.events)
    for name, events in timeline.events.items():
        _shorten(events, extent.events[str(name)])

    timeline.positions.clear()
    timeline.where.clear()
    if is_too_deep(list(extent.positions)):
        raise Incomplete(f"Its {OBSERVATION_FILE} holds a position that is no event.")
    try:
        for position in extent.positions:
            timeline.add(position)
    except (KeyError, TypeError, ValueError):
        raise Incomplete(f"Its {OBSERVATION_FILE} holds a position that is no event.") from None


def _keep_only(entries: dict[K, T], counts: dict[str, int]) -> None:
    """This also restores their order, since the file has the watchdog's own events after all the probe's."""
    keys = {str(key): key for key in entries}
    if not counts.keys() <= keys.keys():
        raise Incomplete(LACKS_EVENTS)
    kept = {keys[name]: entries[keys[name]] for name in counts}
    entries.clear()
    entries.update(kept)


def _shorten(entries: list[T], count: int) -> None:
    if len(entries) < count:
        raise Incomplete(LACKS_EVENTS)
    del entries[count:]
