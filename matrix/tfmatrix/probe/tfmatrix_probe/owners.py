"""Finds the installed package in which an exception says that a name is missing."""

import glob
import os
import re
import sys
from typing import NamedTuple

LACKS_A_NAME = re.compile(r"module '([\w.]+)' has no attribute")
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class Owner(NamedTuple):
    package: str = ""
    version: str = ""


def of_what_is_missing(error: BaseException, message: str) -> Owner:
    """The file of a module says whose it is. Its name does not, since `tensorflow.keras` comes from Keras."""
    module = sys.modules.get(_module_that_lacks_it(error, message))
    file = getattr(module, "__file__", None)
    if not isinstance(file, str):
        return Owner()
    if file.startswith(STANDARD_LIBRARY) and "-packages" not in file:
        return Owner("Python", "%d.%d.%d" % sys.version_info[:3])
    return _installer_of(file)


def _module_that_lacks_it(error: BaseException, message: str) -> str:
    if isinstance(error, ModuleNotFoundError):
        parent, _, _ = str(error.name).rpartition(".")
        return parent
    if isinstance(error, ImportError):
        return str(error.name)
    if not isinstance(error, AttributeError):
        return ""
    match = LACKS_A_NAME.match(message)
    if match:
        return match.group(1)
    instance = getattr(error, "obj", None)  # Python has this from 3.10.
    return str(type(instance).__module__)


def _installer_of(file: str) -> Owner:
    for folder in sys.path:
        if not isinstance(folder, str) or not file.startswith(folder + os.sep):
            continue
        entry = os.fsencode(os.path.relpath(file, folder)) + b","
        for record in glob.glob(os.path.join(glob.escape(folder), "*.dist-info", "RECORD")):
            if _lists(record, entry):
                return _named_by(os.path.dirname(record))
    return Owner()


def _lists(record: str, entry: bytes) -> bool:
    try:
        with open(record, "rb") as lines:
            return any(line.startswith((entry, b"./" + entry)) for line in lines)
    except OSError:
        return False


def _named_by(dist_info: str) -> Owner:
    stem, _ = os.path.splitext(os.path.basename(dist_info))
    name, _, version = stem.rpartition("-")
    return Owner(name.lower().replace("_", "-"), version)
