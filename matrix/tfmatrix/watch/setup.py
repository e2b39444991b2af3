"""`--setup`: run once for each environment, and keep the files that it made."""

import contextlib
import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from tfmatrix.backends.base import Backend, Environment, Launch
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.matrix import Options
from tfmatrix.model.mounts import Mount
from tfmatrix.runtime.context import Context
from tfmatrix.util import units
from tfmatrix.util.files import digest, remove_tree
from tfmatrix.watch.folder import Listing
from tfmatrix.watch.output import Output
from tfmatrix.watch.workspace import workspace


def set_up(
    context: Context,
    backend: Backend,
    environment: Environment,
    listing: Listing,
    options: Options,
    data: Sequence[Mount],
    trusted: bool,
) -> Path:
    """A folder with `files`, to lay over each working folder, and `setup.log`."""
    assert options.setup
    key = digest(environment.location, environment.check, options.setup, options.data, listing.fingerprint())
    result = context.cache.use(f"setups/{key}", f"{options.setup} (TensorFlow {environment.check.tensorflow})")
    with context.exclusive(f"setup-{key}"):
        if (result / "ready").exists():
            return result
        remove_tree(result)
        (result / "files").mkdir(parents=True)
        subject = f"TensorFlow {environment.check.tensorflow}"
        with workspace(context, backend, trusted) as space, context.events.activity(f"Setting up for {subject}"):
            space.fill(listing, (), data)
            before, output = _stamps(space.work), Output(result / "setup.log", Options())
            command = ["sh", "-c", 'command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0"', options.setup]
            launch = Launch(
                command, space.scratch, space.inside("work"), space.variables(), space.binds, network=options.network
            )
            deadline = time.monotonic() + options.timeout
            with contextlib.closing(backend.start(environment, launch)) as process:
                output.follow(process.output())
                while (code := process.wait(0.2)) is None and time.monotonic() < deadline:
                    context.stop.check()
            log = output.finish()
            if code != 0:
                how = f"exited with status {code}" if code else f"passed --timeout ({units.duration(options.timeout)})"
                lines = [line for line in log.splitlines() if line.strip()] or ["(no output)"]
                telling = next((line for line in lines if "error" in line.lower() and ": E " not in line), lines[-1])
                raise CellError("build", f"The set-up command {how}: {telling.strip()[:300]}", log)
            for path, stamp in _stamps(space.work).items():
                if before.get(path) != stamp:
                    _keep(space.work / path, result / "files" / path, space.inside("work"), path)
        (result / "ready").touch()
    return result


def _stamps(work: Path) -> dict[Path, tuple[int, int, int]]:
    stamps = {}
    for folder, folders, names in os.walk(work):
        for path in (Path(folder, name) for name in (*folders, *names)):
            stat = path.lstat()
            is_folder = path.name in folders and not path.is_symlink()
            stamps[path.relative_to(work)] = (0, 0, 0) if is_folder else (stat.st_ino, stat.st_size, stat.st_ctime_ns)
    return stamps


def _keep(source: Path, target: Path, work: str, path: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        link = os.readlink(source)  # each attempt's working folder has another path
        target.symlink_to(os.path.relpath(link, Path(work, path).parent) if link.startswith(work) else link)
    elif source.is_dir():
        target.mkdir(exist_ok=True)
    elif source.is_file():
        shutil.move(source, target)
