"""`--setup`: run once for each environment, and keep the files that it made."""

import contextlib
import dataclasses
import json
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfmatrix.backends.base import Backend, Environment, Launch
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.matrix import Options
from tfmatrix.model.mounts import Mount
from tfmatrix.runtime.context import Context
from tfmatrix.runtime.stop import POLL_SECONDS
from tfmatrix.util import units
from tfmatrix.util.files import digest, read_cached, remove_tree, write_atomic
from tfmatrix.watch.folder import Listing
from tfmatrix.watch.output import Output
from tfmatrix.watch.reads import ReadWatch, Touched
from tfmatrix.watch.workspace import Workspace, workspace

IN_BASH_IF_THERE_IS_ONE = 'command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0"'
LONGEST_QUOTE = 300
SETUP_FAILED = "The set-up command"
TOUCHED_FILE = "touched.json"


class _Stamp(NamedTuple):
    """It changes whenever a file is written or replaced."""

    inode: int
    size: int
    changed_at: int


ANY_FOLDER = _Stamp(0, 0, 0)
"""A folder counts as made only if it is new, whatever happens inside it."""


def set_up(
    context: Context,
    backend: Backend,
    environment: Environment,
    listing: Listing,
    options: Options,
    data: Sequence[Mount],
    trusted: bool,
) -> Path:
    """Return a folder with `files`, to lay over each working folder, and `setup.log`."""
    assert options.setup
    subject = f"TensorFlow {environment.check.tensorflow}"
    key = digest(environment.location, environment.check, options.setup, options.data, listing.fingerprint())
    result = context.cache.use(f"setups/{key}", f"{options.setup} ({subject})")
    with context.exclusive(f"setup-{key}"):
        if (result / "ready").exists() and (result / TOUCHED_FILE).exists():
            return result
        remove_tree(result)
        (result / "files").mkdir(parents=True)
        with workspace(context, backend, trusted) as space, context.events.activity(f"Setting up for {subject}"):
            space.fill(listing, (), data)
            watch = ReadWatch(space.work, listing)  # This changes each file's stamp, so it comes first.
            stamps_before = _stamps(space.work)
            _run(options.setup, space, environment, options, result / "setup.log")
            write_atomic(result / TOUCHED_FILE, json.dumps(dataclasses.asdict(watch.touched())))
            for path, stamp in _stamps(space.work).items():
                if stamps_before.get(path) != stamp:
                    _keep(space, path, result / "files")
        (result / "ready").touch()
    return result


def touched_by_setup(result: Path) -> Touched:
    """What the command read of the project. `result` is the folder that `set_up` returned."""
    return read_cached(result / TOUCHED_FILE, Touched) or Touched((), (), complete=False)


def _run(command: str, space: Workspace, environment: Environment, options: Options, log_path: Path) -> None:
    """Raises CellError unless the command succeeds in time."""
    launch = Launch(
        command=["sh", "-c", IN_BASH_IF_THERE_IS_ONE, command],
        scratch=space.scratch,
        cwd=space.inside("work"),
        variables=space.variables(),
        binds=space.binds,
        network=options.network,
    )
    output = Output(log_path, Options())
    deadline = time.monotonic() + options.timeout
    with contextlib.closing(space.backend.start(environment, launch)) as process:
        output.follow(process.output())
        exit_code = process.wait(POLL_SECONDS)
        while exit_code is None and time.monotonic() < deadline:
            space.context.stop.check()
            exit_code = process.wait(POLL_SECONDS)
    log = output.finish()
    if exit_code == 0:
        return

    how = f"exited with status {exit_code}"
    if exit_code is None:
        how = f"passed --timeout ({units.duration(options.timeout)})"
    quote = _telling_line(log).strip()[:LONGEST_QUOTE]
    raise CellError(Kind.BUILD, f"{SETUP_FAILED} {how}: {quote}", log)


def _telling_line(log: str) -> str:
    """The first line that speaks of an error and is not TensorFlow's logging, or else the last line."""
    lines = [line for line in log.splitlines() if line.strip()]
    if not lines:
        return "(no output)"
    for line in lines:
        if "error" in line.lower() and ": E " not in line:
            return line
    return lines[-1]


def _stamps(work: Path) -> dict[Path, _Stamp]:
    """No link is followed, since that would count as reading it."""
    stamps = {}
    pending = [work]
    while pending:
        for entry in _entries(pending.pop()):
            path = Path(entry.path)
            stat = path.lstat()
            stamp = _Stamp(stat.st_ino, stat.st_size, stat.st_ctime_ns)
            if entry.is_dir(follow_symlinks=False):
                stamp = ANY_FOLDER
                pending.append(path)
            stamps[path.relative_to(work)] = stamp
    return stamps


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except PermissionError:
        return []


def _keep(space: Workspace, path: Path, kept_files: Path) -> None:
    """`path` is relative to the working folder."""
    source = space.work / path
    target = kept_files / path
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(_portable_link(space, path))
    elif source.is_dir():
        target.mkdir(exist_ok=True)
    elif source.is_file():
        shutil.move(source, target)


def _portable_link(space: Workspace, path: Path) -> str:
    """Each attempt's working folder has another path, so a link into it is made relative."""
    work = space.inside("work")
    leads_to = os.readlink(space.work / path)
    if Path(leads_to).is_relative_to(work):
        return os.path.relpath(leads_to, Path(work, path).parent)
    return leads_to
