"""Making the pack, and running it on a host that has only what a test gives it."""

import os
import re
import subprocess
import sys

from uv import find_uv_bin

from support import ROOT
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index


def python_with(folder, *installs):
    """A Python 3.12. Each of `installs` is the words of one `pip install`."""
    conda = Conda(Downloads(Index(Context())))
    base = conda.prefix(conda.solve("python 3.12.*"), "Python 3.12") / "bin/python"
    subprocess.run([find_uv_bin(), "venv", "--quiet", "--python", base, folder], check=True)
    for words in installs:
        subprocess.run([find_uv_bin(), "pip", "install", "--quiet", "--python", folder, *words.split()], check=True)
    return folder / "bin/python"


def check_with(python, folder, variables):
    """The exit status, the record, and whether each check held."""
    pack = folder / "check.pyz"
    subprocess.run([sys.executable, ROOT / "gpu_check/pack.py", pack], check=True)
    done = subprocess.run([python, pack], cwd=folder, env=os.environ | variables)
    record = (folder / "gpu-check/record.md").read_text()
    rows = re.findall(r"^\| (.*?) \| (holds|FAILS) \|", record, re.M)
    return done.returncode, record, {name: result == "holds" for name, result in rows}
