"""What the probe needs on Python 2.7 and 3.5, besides the syntax that `watch/older_probe.py` gives it.

This is the only part of the probe that is written for Python 2. Nothing here changes what the script itself sees.
"""

import sys
from importlib import import_module  # noqa: F401

from tfmatrix_older import missing_modules

REPLACEMENTS = dict(missing_modules.REPLACEMENTS)
"""By `module.name`, what takes the place of a function or class of the probe's."""

if sys.version_info[0] == 2:
    from tfmatrix_older import library, python_2

    REPLACEMENTS.update(python_2.REPLACEMENTS)
    # Where the probe says `time.monotonic`, its older form says `tfmatrix_older.time_monotonic`.
    vars(sys.modules[__name__]).update({name.replace(".", "_"): each for name, each in library.STAND_INS.items()})


def adapt(namespace):
    # type: (dict) -> None
    """Each module of the probe calls this as its last line."""
    own_name = namespace["__name__"].replace("tfmatrix_probe.", "")
    for place, replacement in REPLACEMENTS.items():
        module, _, name = place.rpartition(".")
        if module == own_name:
            assert name in namespace, "The probe no longer has %s." % place
            namespace[name] = replacement
