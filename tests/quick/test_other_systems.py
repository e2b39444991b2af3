"""Windows and macOS, as far as Linux can pretend. `nox -s windows` runs Windows' own Python."""

import subprocess
import sys

WITHOUT_LINUX = """
import sys
import filelock, psutil, rich.console  # These choose their own ways by sys.platform.
for name in ("fcntl", "resource", "termios", "tty", "pwd", "grp"):
    sys.modules[name] = None
import tfmatrix.api, tfmatrix.pytest_plugin
sys.platform = "darwin"
try:
    tfmatrix.api.run("fit_hang")
except tfmatrix.api.UserError as error:
    print(error)
"""


def test_the_api_imports_without_linuxs_modules_and_names_wsl(tmp_path):
    done = subprocess.run([sys.executable, "-c", WITHOUT_LINUX], cwd=tmp_path, capture_output=True, text=True)
    assert "WSL 2" in done.stdout, done.stderr
