"""`--setup`: run once for each environment, and keep the files that it made."""

import contextlib
import dataclasses
import json
import time
from collections.abc import Sequence
from pathlib import Path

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
from tfmatrix.watch.made_files import MadeFiles
from tfmatrix.watch.output import Output
from tfmatrix.watch.reads import ReadWatch, Touched
from tfmatrix.watch.workspace import Workspace, workspace

IN_BASH_IF_THERE_IS_ONE = 'command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0"'
LONGEST_QUOTE = 300
SETUP_FAILED = "The set-up command"
TOUCHED_FILE = "touched.json"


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
            made = MadeFiles(space)
            _run(options.setup, space, environment, options, result / "setup.log")
            write_atomic(result / TOUCHED_FILE, json.dumps(dataclasses.asdict(watch.touched())))
            made.move(made.paths(), result / "files")
        (result / "ready").touch()
    return result


def touched_by_setup(result: Path) -> Touched:
    """What the command read of the project. `result` is the folder that `set_up` returned."""
    return read_cached(result / TOUCHED_FILE, Touched) or Touched((), (), complete=False)


def _run(command: str, space: Workspace, environment: Environment, options: Options, log_path: Path) -> None:
    """Raises CellError unless the command succeeds in time."""
    launch = Launch(
        command=[
            environment.python,
            f"{space.backend.probe}/compiler_flags.py",
            "sh",
            "-c",
            IN_BASH_IF_THERE_IS_ONE,
            command,
        ],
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
