"""Which module an import failed to find. Before Python 3.6, that is an ImportError like any other."""

import linecache
import re
import sys

NOT_FOUND = re.compile(r"No module named '?([\w.]+)")
LACKS_A_NAME = re.compile(r"module '([\w.]+)' has no attribute")


def missing_module(error):
    # type: (BaseException) -> str
    """Python 2 names only the part that it did not find, so the rest is read from the line that imports it."""
    not_found = NOT_FOUND.match(str(error)) if isinstance(error, ImportError) else None
    if not not_found:
        return ""
    reported = not_found.group(1)
    if sys.version_info[0] > 2:
        return reported
    found_part = re.search(r"([\w.]+\.)%s\b" % re.escape(reported), _line_that_raised(error))
    first_missing = reported.partition(".")[0]
    if found_part:
        return found_part.group(1) + first_missing
    return first_missing


def _line_that_raised(error):
    # type: (BaseException) -> str
    """The probe's own finder may be between the import and the error."""
    from tfmatrix_probe import frames

    from tfmatrix_older.library import walk_traceback

    line = ""
    for frame, number in walk_traceback(frames.traceback_of(error)):
        if not frame.f_code.co_filename.startswith(frames.PROBE):
            line = linecache.getline(frame.f_code.co_filename, number)
    return line


def module_that_lacks_it(error, message):
    # type: (BaseException, str) -> str
    lacking = LACKS_A_NAME.match(message)
    if lacking:
        return lacking.group(1)
    parent, _, _ = missing_module(error).rpartition(".")
    return parent


REPLACEMENTS = {
    "failures._missing_module": missing_module,
    "owners._module_that_lacks_it": module_that_lacks_it,
}
