"""Describes an exception for an event, and prints it as Python would."""

import importlib.util
import re
import sys
import traceback
from types import TracebackType
from typing import Any, Dict, List, Optional

from tfmatrix_probe import frames, owners

ASKS_FOR_A_PACKAGE = re.compile(
    r"pip install ([A-Za-z][\w-]*)|[Cc]ould not import `?([A-Za-z]\w*)|requires `?(?!the\b|an?\b)([A-Za-z]\w*)"
)
IMPORT_NAMES = {"pillow": "PIL", "pyyaml": "yaml", "scipy": "scipy", "scikit-learn": "sklearn"}
TENSORFLOW_FILE = re.compile(r"-packages/(tensorflow|tensorflow_core|keras|tf_keras|jax|torch)/")
MOST_FUNCTIONS = 10
LONGEST_MESSAGE = 8000
LONGEST_LINE = 1200
STACK_LINE = re.compile(r'\s*File ".*", line \d+')
TENSORFLOW_NAMES = {"tf", "tensorflow", "keras", "train_on_batch", "apply_gradients"}


def describe(error: BaseException) -> Dict[str, Any]:
    where = _where(error)
    message = _message(error)
    owner = owners.of_what_is_missing(error, message)
    return {
        "type": type(error).__name__,
        "message": message,
        "where": where,
        "module": _missing_module(error),
        "errno": _errno(error),
        "is_memory": isinstance(error, MemoryError),
        "inside": _inside(error),
        "package": owner.package,
        "version": owner.version,
        "keras": _loaded_value("keras", "__version__"),
        "abi": _loaded_value("tensorflow.python.framework.versions", "CXX11_ABI_FLAG"),
    }


def _loaded_value(module: str, name: str) -> str:
    """This reads the module's dictionary, so that it makes no lazy module import anything."""
    values = getattr(sys.modules.get(module), "__dict__", {})
    return str(values.get(name, ""))


def _inside(error: BaseException) -> List[str]:
    """The libraries' functions below the user's innermost line, each with its module.

    Keras takes its own frames and TensorFlow's out of a traceback. The one that does so counts if no other is left.
    """
    names: List[str] = []
    for frame, _ in traceback.walk_tb(frames.traceback_of(error)):
        code = frame.f_code
        if code.co_filename.startswith(frames.PROBE):
            continue
        if frames.is_users(code.co_filename):
            names = []
        else:
            names.append("%s.%s" % (frame.f_globals.get("__name__"), code.co_name))
    names = [name for name in names if "traceback_utils" not in name] or names[:1]
    if len(names) > MOST_FUNCTIONS:
        del names[MOST_FUNCTIONS - 1 : -1]
    return names


def _where(error: BaseException) -> str:
    """The innermost line of the user's own code, if there is one."""
    if isinstance(error, SyntaxError) and error.filename and frames.is_users(error.filename):
        return frames.describe(error.filename, error.lineno or 0)
    for frame, line in reversed(list(traceback.walk_tb(frames.traceback_of(error)))):
        filename = frame.f_code.co_filename
        if not filename.startswith(frames.PROBE) and frames.is_users(filename):
            return frames.describe(filename, line or 0)
    return ""


def _message(error: BaseException) -> str:
    try:
        message = _text_of(error)
    except Exception:
        return ""
    if len(message) < LONGEST_MESSAGE:
        return message
    # What makes a message long is a stack or a model's whole configuration, and the reason can lie between two of them.
    lines = [line for line in message.splitlines() if not STACK_LINE.match(line)]
    shorter = "\n".join(_ends_of(line, LONGEST_LINE, " ... ") for line in lines)
    return _ends_of(shorter, LONGEST_MESSAGE, "\n...\n")


def _text_of(error: BaseException) -> str:
    return str(error)


def _ends_of(text: str, longest: int, gap: str) -> str:
    if len(text) < longest:
        return text
    half = longest // 2
    return text[:half] + gap + text[-half:]


def _errno(error: BaseException) -> Optional[int]:
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return error.errno
    return None


def _missing_module(error: BaseException) -> str:
    """Keras catches a missing package, and raises an ImportError of its own that says what to install."""
    if isinstance(error, ModuleNotFoundError) and error.name:
        return error.name
    if not isinstance(error, ImportError):
        return ""
    earlier = error.__cause__ or error.__context__
    if isinstance(earlier, ModuleNotFoundError) and earlier.name and "." not in earlier.name:
        return earlier.name
    return _module_asked_for(str(error))


def _module_asked_for(message: str) -> str:
    """The module that a message says to install, unless it is there already."""
    match = ASKS_FOR_A_PACKAGE.search(message)
    if not match:
        return ""
    (package,) = [group for group in match.groups() if group]
    module = IMPORT_NAMES.get(package.lower(), package)
    module = module.replace("-", "_")
    if _is_installed(module) or _is_installed(module.lower()):
        return ""
    return module


def _is_installed(name: str) -> bool:
    return name in sys.modules or importlib.util.find_spec(name) is not None


def involves_tensorflow(error: BaseException) -> bool:
    """Whether it came from TensorFlow, or from a function of the user's that uses it."""
    for frame, _ in traceback.walk_tb(frames.traceback_of(error)):
        code = frame.f_code
        if TENSORFLOW_FILE.search(code.co_filename):
            return True
        if frames.is_users(code.co_filename) and TENSORFLOW_NAMES.intersection(code.co_names):
            return True
    return False


def show(error: BaseException) -> None:
    """Print it as Python would have, without the probe's frames above the script's."""
    trace = frames.traceback_of(error)
    while trace and _only_starts_the_script(trace):
        trace = trace.tb_next
    _print_exception(error, trace)


def _print_exception(error: BaseException, trace: Optional[TracebackType]) -> None:
    sys.excepthook(type(error), error.with_traceback(trace), trace)


def _only_starts_the_script(trace: TracebackType) -> bool:
    filename = trace.tb_frame.f_code.co_filename
    return filename.startswith(frames.PROBE) or "runpy" in filename
