"""Starts the probe in every Python process of a cell, including those that the script starts.

The probe is in the syntax of the cell's own Python, so another Python that the script starts may be unable to read it.
"""

import os
import sys

written_for = os.environ.get("TFMATRIX_OLDER_PYTHON")
can_read_it = written_for == "%d.%d" % sys.version_info[:2] if written_for else sys.version_info >= (3, 6)
if can_read_it and os.environ.get("TFMATRIX_JOB"):
    import tfmatrix_probe.attach

    tfmatrix_probe.attach.attach()
