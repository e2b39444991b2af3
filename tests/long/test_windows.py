"""The package on conda-forge's Python for Windows, under Wine."""

import asyncio
import os
import shutil
import subprocess

import pytest
import rattler
from uv import find_uv_bin

from support import ROOT, Ran, lacking


@pytest.fixture(scope="module")
def windows(tmp_path_factory):
    """Runs that Python with some arguments."""
    if not shutil.which("wine"):
        lacking("This test needs Debian's wine and wine64.")
    folder = tmp_path_factory.mktemp("windows")
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName("__win"), rattler.Version("10"), rattler.BuildString("0"))
    ]
    solving = rattler.solve(["conda-forge"], ["python 3.11.*"], platforms=["win-64", "noarch"], virtual_packages=system)
    asyncio.run(
        rattler.install(asyncio.run(solving), folder / "python", platform=rattler.Subdir("win-64"), show_progress=False)
    )
    for_windows = ["--python-platform=windows", "--python-version=3.11", f"--target={folder}/python/Lib/site-packages"]
    subprocess.run([find_uv_bin(), "pip", "install", "--quiet", *for_windows, ROOT], check=True)
    variables = os.environ | {
        "WINEPREFIX": str(folder / "wine"),
        "WINEDEBUG": "-all",
        "WINEPATH": str(folder / "python/Library/bin"),
    }
    subprocess.run(["wine", "winecfg", "-v", "win10"], env=variables, check=True)

    def python(*arguments, cwd):
        done = subprocess.run(
            ["wine", folder / "python/python.exe", *arguments],
            cwd=cwd,
            env=variables,
            input="",
            capture_output=True,
            encoding="cp1252",
        )
        return Ran(done.returncode, done.stdout, done.stderr)

    yield python
    subprocess.run(["wineserver", "-k"], env=variables)


def test_it_imports(windows, tmp_path):
    ran = windows("-c", "import sys, tfmatrix.api; print(sys.platform)", cwd=tmp_path)
    assert ran.out.strip() == "win32", ran.err


def test_report_and_diff_work_on_a_run_from_linux(windows, here):
    here.run(*here.scripts(passes="print('é')", raises="raise KeyError('é')"), "--device", "cpu", tf="1.14.0")
    here.tfmatrix("bundle", here.out, "--no-check", "--out", "a.zip")
    for source in (here.out.name, "a.zip"):
        ran = windows("-m", "tfmatrix", "report", source, "--out", "rendered", "--json", cwd=here.path)
        assert ran.verdicts == {"passes": "pass", "raises": "exception"}, ran.err
        assert "KeyError" in (here.path / "rendered/grid.html").read_text(encoding="utf-8")
        shutil.rmtree(here.path / "rendered")
    as_text = windows("-m", "tfmatrix", "report", here.out.name, cwd=here.path)
    assert "1 passed, 1 failed" in as_text.out, as_text.err
    compared = windows("-m", "tfmatrix", "diff", here.out.name, "a.zip", cwd=here.path)
    assert compared.code == 0, compared.err


@pytest.mark.parametrize("command", ["run", "plan", "build", "doctor", "gc", "shell"])
def test_the_other_commands_name_wsl(windows, tmp_path, command):
    ran = windows("-m", "tfmatrix", command, cwd=tmp_path)
    assert ran.code == 2
    assert "WSL 2" in ran.err
