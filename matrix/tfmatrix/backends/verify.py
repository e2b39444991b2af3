"""Reading what `probe/check.py` says of an environment, and holding that against the lock."""

import msgspec
from packaging.utils import canonicalize_name
from packaging.version import Version

from tfmatrix.backends.base import Check
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.kinds import Kind
from tfmatrix.model.lock import Lock
from tfmatrix.runtime.stop import Stop
from tfmatrix.util import versions

CHECK_MARK = "tfmatrix-check "


def read_check(output: str, subject: str) -> Check:
    marked = [line for line in output.splitlines() if line.startswith(CHECK_MARK)]
    if not marked:
        last_line = output.strip().rpartition("\n")[2]
        raise CellError(Kind.BUILD, f"Python does not start in {subject}: {last_line}", output)
    return msgspec.json.decode(marked[-1].removeprefix(CHECK_MARK), type=Check)


def rule_out_shutdown(check: Check, stop: Stop) -> None:
    """A check is kept for good, and a shutdown that ends its import would read as a TensorFlow that never imports."""
    if check.error and not check.needs_driver:
        stop.wait_for_shutdown()


def require_named_tensorflow(lock: Lock, check: Check) -> None:
    """A TensorFlow that fails to import is still the right one: its cells report that, each under its own variables."""
    locked = versions.parse(lock.tensorflow)
    if not _holds_only(check, lock.distribution, locked):
        found = " and ".join(check.providers) or "none"
        problem = f"The environment should hold only {lock.distribution} {locked}, but holds {found}."
        raise CellError(Kind.BUILD, problem)
    imported = versions.try_parse(check.tensorflow)
    imports_locked = imported is not None and imported.release == locked.release
    if not check.error and not imports_locked:
        raise CellError(Kind.BUILD, f"The TensorFlow that imports is {check.tensorflow}, not {locked}.")
    if check.python != lock.python:
        raise CellError(Kind.BUILD, f"The Python that starts is {check.python}, not {lock.python}.")


def _holds_only(check: Check, distribution: str, version: Version) -> bool:
    if len(check.providers) != 1:
        return False
    name, _, installed = check.providers[0].partition("-")
    return canonicalize_name(name) == distribution and versions.try_parse(installed) == version
