"""The files that an attempt's processes leave in its folder."""

import os
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.model.crossload import SAVED_FOLDER
from tfmatrix.model.timeline import Timeline
from tfmatrix.util.files import force_to_disk, is_plain_file

OUTPUT_FILE = "output.log"
EVENTS_FILE = "events.jsonl"
STACKS_FILE = "stacks.txt"
RESTART_PREFIX = "after-"
"""Begins the name of the folder in which a suite is started again."""
OUTPUT_END_BYTES = 2**17
"""The judge sees this much of each end of the output."""


def read_timeline(folder: Path) -> Timeline:
    """What the probe reported of the process whose files are in `folder`."""
    timeline = Timeline()
    path = folder / EVENTS_FILE
    if is_plain_file(path):
        for line in path.read_bytes().splitlines():
            timeline.read(line)
    return timeline


def append_events(folder: Path, lines: Sequence[str]) -> None:
    """A cell that was killed may have left its last line unfinished, which must not swallow the first of these."""
    with (folder / EVENTS_FILE).open("a+b") as events:
        if events.tell():
            events.seek(-1, os.SEEK_END)
            if events.read() != b"\n":
                events.write(b"\n")
        events.write("".join(lines).encode())


def read_output(folder: Path) -> str:
    """The start and the end of what the process printed."""
    return ends_of_log(folder / OUTPUT_FILE)


def ends_of_log(path: Path) -> str:
    data = path.read_bytes()
    if len(data) >= 2 * OUTPUT_END_BYTES:
        data = data[:OUTPUT_END_BYTES] + b"\n" + data[-OUTPUT_END_BYTES:]
    return data.decode(errors="replace")


def read_stacks(folder: Path) -> str:
    path = folder / STACKS_FILE
    if not is_plain_file(path):
        return ""
    return path.read_bytes().decode(errors="replace")


def files_in(folder: Path) -> list[Path]:
    return sorted(filter(is_plain_file, folder.iterdir()))


def force_files_to_disk(folder: Path) -> None:
    """The working folder that `--keep` saves is left out, since it may be large and no verdict depends on it."""
    for restart in folder.glob(f"{RESTART_PREFIX}*"):
        force_files_to_disk(restart)
    for parent, _folder_names, _file_names in os.walk(folder / SAVED_FOLDER):
        for path in (*files_in(Path(parent)), Path(parent)):
            force_to_disk(path)
    for path in files_in(folder):
        force_to_disk(path)
    force_to_disk(folder)
