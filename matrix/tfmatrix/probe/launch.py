"""Starts the cell's target. Python 2.7 and 3.5 can read this file, and run the script without the probe."""

import os
import sys

if sys.version_info >= (3, 6):
    import tfmatrix_probe.target

    tfmatrix_probe.target.main()
else:
    import json

    with open(os.environ["TFMATRIX_JOB"]) as stream:
        job = json.load(stream)
    os.execv(sys.executable, [sys.executable] + job["python_words"] + [job["entry"]] + job["args"])
