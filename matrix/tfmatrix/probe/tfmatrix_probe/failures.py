"""An exception as an event."""

import importlib.util
import re
import sys
import traceback
from typing import Any, Dict

from tfmatrix_probe import frames

ASKS_FOR_A_PACKAGE = re.compile(
    r"pip install ([A-Za-z][\w-]*)|[Cc]ould not import `?([A-Za-z]\w*)|requires `?(?!the\b|an?\b)([A-Za-z]\w*)"
)
IMPORT_NAMES = {"pillow": "PIL", "pyyaml": "yaml", "scipy": "scipy", "scikit-learn": "sklearn"}
TENSORFLOW_FILE = re.compile(r"-packages/(tensorflow|tensorflow_core|keras|tf_keras|jax|torch)/")
TENSORFLOW_NAMES = {"tf", "tensorflow", "keras", "train_on_batch", "apply_gradients"}


def describe(error: BaseException) -> Dict[str, Any]:
    stack = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(frames.PROBE)
    ]
    own = [frame for frame in stack if frames.is_users(frame.filename)]
    where = frames.describe(own[-1].filename, own[-1].lineno or 0) if own else ""
    if isinstance(error, SyntaxError) and error.filename and frames.is_users(error.filename):
        where = frames.describe(error.filename, error.lineno or 0)
    try:
        message = str(error)
    except Exception:
        message = ""
    return {
        "type": type(error).__name__,
        "message": message if len(message) < 8000 else message[:4000] + "\n...\n" + message[-4000:],
        "where": where,
        "module": _missing_module(error),
        "errno": error.errno if isinstance(error, OSError) and isinstance(error.errno, int) else None,
        "is_memory": isinstance(error, MemoryError),
    }


def _missing_module(error: BaseException) -> str:
    """Keras catches a missing package, and raises an ImportError of its own that says what to install."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return error.name
    if not isinstance(error, ImportError):
        return ""
    earlier = error.__cause__ or error.__context__
    if isinstance(earlier, ModuleNotFoundError) and earlier.name and "." not in earlier.name:
        return earlier.name
    asked_for = ASKS_FOR_A_PACKAGE.search(str(error))
    name = next(filter(None, asked_for.groups())) if asked_for else ""
    name = IMPORT_NAMES.get(name.lower(), name).replace("-", "_")
    return name if name and not _is_installed(name) and not _is_installed(name.lower()) else ""


def _is_installed(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def involves_tensorflow(error: BaseException) -> bool:
    """Whether it came from TensorFlow, or from a function of the user's that uses it."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        code = frame.f_code
        if TENSORFLOW_FILE.search(code.co_filename):
            return True
        if frames.is_users(code.co_filename) and TENSORFLOW_NAMES & set(code.co_names):
            return True
    return False


def show(error: BaseException) -> None:
    """Print it as Python would have, without the probe's frames above the script's."""
    trace = error.__traceback__
    while trace and (
        trace.tb_frame.f_code.co_filename.startswith(frames.PROBE) or "runpy" in trace.tb_frame.f_code.co_filename
    ):
        trace = trace.tb_next
    sys.excepthook(type(error), error.with_traceback(trace), trace)
