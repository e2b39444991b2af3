"""A damaged file in the cache is mended, and the script is not blamed for it."""

import os
import shutil
import sys

from support import NO_NETWORK, OLD, finish, verdict, wait_until

ON_OLD = ["--tf", OLD, "--device", "cpu", "--backend", "local", "--json"]
COUNTED = "import tempfile; tempfile.mkstemp(dir='state', prefix='counted')\n"


def times_run(here):
    return len(list(here.path.glob("state/counted*")))


def test_damage_of_each_kind_is_mended_beside_a_running_cell(here, own_cache):
    here.write("state/wait", "")
    waits = """
        import os, time, six
        open("state/started", "w").close()
        while os.path.exists("state/wait"):
            print(time.time())
            time.sleep(0.1)
        import absl.flags, termcolor
        termcolor.colored
    """
    neighbour = here.start("run", *here.scripts(waits=waits), "--data", "state:rw", *ON_OLD, "--out", "other")
    wait_until(lambda: (here.path / "state/started").exists() or neighbour.poll() is not None)
    (site,) = own_cache.glob("environments/*/lib/*/site-packages")
    (library,) = own_cache.glob("prefixes/*/lib/python3.7")
    (unpacked,) = own_cache.glob("uv-unpacked/archive-*/*/termcolor.py")
    sound = unpacked.read_bytes()

    os.truncate(site / "termcolor.py", 0)
    assert unpacked.read_bytes() == b""
    os.truncate(site / "numpy/__pycache__/__init__.cpython-37.pyc", 100)
    os.truncate(library / "colorsys.py", 100)
    shutil.rmtree(site / "gast")
    shutil.rmtree(next(site.glob("gast-*.dist-info")))
    scripts = here.scripts(
        emptied="import termcolor; termcolor.colored",
        bytecode="import numpy",
        python="import colorsys; colorsys.rgb_to_hls",
        deleted="import gast",
        imports="import tensorflow",
        really_fails=COUNTED + "assert False",
    )
    ran = here.run(*scripts, "--data", "state:rw", "--device", "cpu", "--jobs", 6, tf=OLD)
    assert ran.verdicts["really_fails"] == "exception"
    assert [verdict(cell) for cell in ran.cells if cell["scenario"] != "really_fails"] == ["pass"] * 5
    assert [cell["attempts"] for cell in ran.cells] == [1] * 6
    assert ran.err.count("have been rebuilt") == 1
    assert times_run(here) == 2
    assert unpacked.read_bytes() == sound
    (here.path / "state/wait").unlink()
    assert verdict(finish(neighbour).cell) == "pass"

    # In a sound environment, a failure stands at once.
    ran = here.run("really_fails.py", "--data", "state:rw", "--device", "cpu", tf=OLD)
    assert verdict(ran.cell) == "exception"
    assert "rebuilt" not in ran.err
    assert times_run(here) == 3

    # Damage that comes after a check is found by a later one.
    loses_a_file = f"""
        import os
        if not os.path.exists("state/emptied"):
            open("state/emptied", "w").close()
            os.truncate("{unpacked}", 0)
        from termcolor import colored
    """
    trusts_no_check = "from tfmatrix.engine import repairs; repairs.TRUSTED_SECONDS = 0; import tfmatrix.__main__"
    flags = ["really_fails.py", *here.scripts(later=loses_a_file), "--data", "state:rw", "--device", "cpu", "--jobs", 1]
    ran = here.run(*flags, tf=OLD, command=[sys.executable, "-c", trusts_no_check])
    assert ran.verdicts == {"really_fails": "exception", "later": "pass"}

    # Without its link to Python, the environment does not start at all.
    (site.parents[2] / "bin/python").unlink()
    assert verdict(here.run("emptied.py", "--device", "cpu", tf=OLD).cell) == "pass"

    # A new environment does not inherit the damage of an unpacked wheel.
    shutil.rmtree(site.parents[2])
    os.truncate(unpacked, 0)
    assert here.tfmatrix("build", "emptied.py", *ON_OLD).code == 0
    assert (site / "termcolor.py").read_bytes() == sound

    # What cannot be rebuilt is an error, and still not the script's failure.
    os.truncate(unpacked, 0)
    for wheel in own_cache.glob("files/*/**/termcolor-*"):
        wheel.unlink()
    offline = NO_NETWORK | {"no_proxy": "", "NO_PROXY": "", "http_proxy": NO_NETWORK["https_proxy"]}
    ran = here.run("emptied.py", "--device", "cpu", tf=OLD, env=offline)
    assert ran.cell["status"] == "error"
    assert "is damaged, and cannot be rebuilt" in ran.cell["message"]
