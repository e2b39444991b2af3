"""Starts the cell's target. An image's Python 3.3 or 3.4 can read this file, and runs the script without the probe."""

import os
import sys

if sys.version_info >= (3, 6) or os.environ.get("TFMATRIX_OLDER_PYTHON"):
    import tfmatrix_probe.target

    tfmatrix_probe.target.main()
else:
    import json

    with open(os.environ["TFMATRIX_JOB"]) as stream:
        job = json.load(stream)
    os.execv(sys.executable, [sys.executable] + job["python_words"] + [job["entry"]] + job["args"])
