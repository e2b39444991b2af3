"""Starts the probe in every Python process of a cell, including those that the script starts."""

import os
import sys

if sys.version_info >= (3, 6) and os.environ.get("TFMATRIX_JOB"):
    import tfmatrix_probe.attach

    tfmatrix_probe.attach.attach()
