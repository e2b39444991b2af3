"""Real cells on both backends."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
import xmlschema

from support import COMMAND, KERAS_2, NEWEST, NO_NETWORK, OLD, ROOT, SAMPLES, contents, tfmatrix, verdict, wait_until
from tfmatrix.backends.docker.engine import OWNER_LABEL

ENDINGS = {
    "passes": ("print('fine')", "pass"),
    "raises": ("def f():\n    raise KeyError('\\x1b[31m<k> & 7')\nf()", "exception"),
    "exits": ("import sys; sys.exit(3)", "exit"),
    "exits_like_a_signal": ("import sys; sys.exit(139)", "exit"),
    "segfaults": ("import ctypes\nctypes.string_at(0)", "crash"),
    "blocks": ("import threading\nthreading.Event().wait()", "hang"),
    "spins": ("import signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nwhile True: pass", "hang"),
    "warns_for_ever": ("import time\nwhile True: print('WARNING: retry', time.time()); time.sleep(0.1)", "hang"),
    "counts_for_ever": ("import time\nwhile True: print('step', time.time()); time.sleep(0.1)", "timeout"),
    "loops_silently": ("import time\nfor number in range(12):\n    time.sleep(0.5)", "pass"),
    "counts_silently": ("import time\nn = 0\nwhile True:\n n += 1; time.sleep(0.5)\n if n > 12: break", "pass"),
    "maps_silently": ("import time\nlist(map(lambda n: time.sleep(0.5), range(12)))", "pass"),
    "waits_a_while": ("import time\nend = time.time() + 6\nwhile time.time() < end: time.sleep(0.1)", "pass"),
    "polls": ("import os, time\nn = 0\nwhile not os.path.exists('never'): n += 1; time.sleep(0.1)", "hang"),
    "loses_a_child": ("import ctypes, os\nos.wait() if os.fork() else ctypes.string_at(0)", "pass"),
    "reads_input": ("import sys; assert sys.stdin.read() == ''", "pass"),
    "floods": ("import os\nfor _ in range(300): os.write(1, b'\\xff\\x00' * 50000)\nprint('the end')", "pass"),
    "takes_memory": ("import time\nheld = []\nwhile True: held.append(b'x' * 10**7); time.sleep(0.02)", "oom"),
    "lacks_a_module": ("import sklearn", "error missing-module"),
    "declines": ("import tfmatrix_probe; tfmatrix_probe.decline('not here')", "skip declined"),
    "odd_text": ("raise OSError('\\udcff')", "exception"),
    "is_not_python": ("print 'two'", "exception"),
}


def test_endings_are_told_apart(here, backend):
    scripts = here.scripts(**{name: text for name, (text, _) in ENDINGS.items()})
    ran = here.run(*scripts, "--stall", 4, "--timeout", 12, "--memory", "300M", "--jobs", 6, backend=backend)
    assert ran.verdicts == {name: expected for name, (_, expected) in ENDINGS.items()}
    assert ran.code == 1
    assert ran.of("raises")["where"] == "raises.py:2"
    assert ran.of("segfaults")["where"] == "segfaults.py:2"
    assert ran.of("blocks")["where"] == "blocks.py:2"
    assert "SIGSEGV" in ran.of("segfaults")["message"]
    assert "blocked" in ran.of("blocks")["message"]
    assert "spinning" in ran.of("spins")["message"]
    assert "--stall" in ran.of("spins")["message"]
    assert "has gone quiet" in ran.err
    assert "--with scikit-learn" in ran.of("lacks_a_module")["message"]
    assert "A child process crashed: Segmentation fault." in ran.of("loses_a_child")["notes"][0]
    stacks = here.log(ran.of("blocks"), "stacks.txt")
    assert "libc.so" in stacks
    assert 'blocks.py", line 2' in stacks
    flood = here.log(ran.of("floods"))
    assert len(flood) < 5e6
    assert flood.endswith("the end\n")
    assert "probe" not in here.log(ran.of("raises"))
    assert json.loads((here.out / "grid.json").read_text()) == ran.json
    facts = os.environ.get("TFMATRIX_TEST_FACTS")
    if facts:
        xmlschema.validate(here.out / "junit.xml", f"{facts}/junit-10.xsd")


@pytest.mark.parametrize(("tf", "from_fit"), [(OLD, "pass"), (KERAS_2, "pass"), (NEWEST, "untrained")])
def test_an_empty_train_set_as_measured(here, tf, from_fit):
    ran = here.run("empty_train_set", "--stall", 8, tf=tf)
    assert list(map(verdict, ran.cells)) == ["hang", from_fit, from_fit]
    assert "spinning" in ran.cells[0]["message"]
    assert "waiting for input" in ran.cells[0]["message"]
    assert "TF_SessionRun" in here.log(ran.cells[0], "stacks.txt")


def test_a_second_run_builds_nothing_and_needs_no_network(here, backend):
    assert verdict(here.run(SAMPLES / "small_fit.py", backend=backend).cell) == "pass"
    again = here.run(SAMPLES / "small_fit.py", backend=backend, env=NO_NETWORK)
    assert again.code == 0, again.err
    assert again.cell["backend"] == backend
    assert again.err.count("\n") == 1, again.err
    (folder,) = (here.out / "environments").iterdir()
    lock = json.loads((folder / "lock.json").read_text())
    assert lock["tensorflow"] == KERAS_2
    assert lock["as_of"] == "2024-03-09"
    for archive in lock["packages"] + lock["interpreter"]:
        assert archive["url"].startswith(("https://files.pythonhosted.org/", "https://conda.anaconda.org/conda-forge/"))
        assert len(archive["sha256"]) == 64
    assert "FROM " in (folder / "Dockerfile").read_text()


def test_without_an_engine_auto_says_so_and_runs_locally(here):
    ran = here.run(*here.scripts(a="print(1)"), backend="auto", env={"DOCKER_HOST": f"unix://{here.path}/absent.sock"})
    assert ran.code == 0
    assert ran.cell["backend"] == "local"
    assert "no sandbox" in ran.err


def test_each_attempt_has_its_own_folders_and_the_originals_stay_unchanged(here, backend):
    here.write("my code é/helper.py", "VALUE = 7")
    here.write("my code é/data/input.txt", "seven")
    (here.path / "my code é/model.bin").write_bytes(b"\0" * 20_000_000)
    script = here.write(
        "my code é/job.py",
        """
        import os, pathlib, sys, tempfile
        import helper
        assert helper.VALUE == 7
        assert open("data/input.txt").read() == "seven"
        assert (pathlib.Path(__file__).parent / "model.bin").stat().st_size == 20_000_000
        assert __name__ == "__main__"
        assert sys.argv[1:] == ["--size=a b", "--", "$HOME"]
        assert os.environ["GIVEN"] == "x,'y"
        assert "HOST_SECRET" not in os.environ
        assert not {"numpy", "tensorflow"} & set(sys.modules)
        for folder in ".", os.path.expanduser("~"), tempfile.gettempdir():
            open(os.path.join(folder, "mark"), "x").close()
        assert os.path.islink("model.bin")
        assert os.system("echo lost > model.bin") != 0
        for name in "data/input.txt", "helper.py", "model.bin":
            pathlib.Path(name).write_text("changed")
        """,
    )
    before = contents(here.path / "my code é")
    flags = ["--repeat", 2, "--param", "size=a b", "--env", r"GIVEN=x\,'y", "--", "--", "$HOME"]
    cell = here.run(script, *flags, backend=backend, env={"HOST_SECRET": "1"}).cell
    assert verdict(cell) == "pass", cell
    assert cell["attempts"] == 2
    assert contents(here.path / "my code é") == before


def test_a_container_has_an_init_the_callers_user_and_no_socket(here, engine):
    user_id = engine.user.split(":")[0]
    check = f"""
        import os
        assert os.getuid() == {user_id}
        assert os.getppid() == 1
        assert not os.path.exists("/var/run/docker.sock")
    """
    assert here.run(*here.scripts(a=check), backend="docker").code == 0


def test_known_failures_flaky_cells_and_exit_statuses(here):
    (here.path / "state").mkdir()
    here.scripts(
        bad="raise SystemExit(1)",
        lacking="import absent_module",
        flaky="import os, tempfile; tempfile.mkstemp(dir='state'); assert len(os.listdir('state')) != 2",
    )
    here.write("m.toml", 'scenarios = ["bad.py"]\n[[known]]\nscenario = "bad"\ntensorflow = 2.15\nkind = "exit"')
    known = here.run("m.toml")
    assert known.code == 0
    assert verdict(known.cell) == "exit"
    assert known.cell["known"] is True
    assert here.run("bad.py", "--exit-zero").code == 0
    assert here.run("bad.py", "lacking.py", "--exit-zero").code == 3
    assert here.run("bad.py", "--python", "3.6").code == 3
    flaky = here.run("flaky.py", "--repeat", 3, "--jobs", 1, "--data", "state:rw")
    assert flaky.code == 1
    assert verdict(flaky.cell) == "flaky exception"
    assert flaky.cell["failures"] == 1
    assert flaky.cell["attempts"] == 3


def test_a_broken_environment_is_an_error_with_its_cause(here):
    here.write("shadow/tensorflow.py", "")
    script = here.write("shadow/caught.py", "try:\n    import tensorflow\nexcept Exception:\n    pass")
    assert verdict(here.run(script).cell) == "error import"
    ran = here.run(SAMPLES / "small_fit.py", "--with", "protobuf=4.21.12", tf=OLD)
    assert ran.code == 3
    assert verdict(ran.cell) == "error import"
    assert ran.cell["cause"]["id"] == "protobuf-4"
    assert verdict(here.run(SAMPLES / "small_fit.py", "--as-of", "2015-01-01").cell) == "error lock"


def test_an_interpreter_and_an_image_are_used_as_they_are(here, backend):
    ran = here.tfmatrix("build", "fit_hang", "--tf", KERAS_2, "--device", "cpu", "--backend", backend, "--json")
    (built,) = ran.json["environments"]
    location = built["location"]
    flags = {"docker": ["--image", location], "local": ["--interpreter", f"{location}/bin/python"]}
    cell = here.run(SAMPLES / "small_fit.py", *flags[backend], "--device", "cpu", tf=None, backend="auto").cell
    assert verdict(cell) == "pass"
    assert cell["backend"] == backend
    assert cell["axes"]["tensorflow"] == KERAS_2
    assert cell["axes"]["python"] == "3.11"


def test_an_interpreter_without_tensorflow_is_an_error(here):
    ran = here.run(*here.scripts(a="print(1)"), "--interpreter", sys.executable, tf=None)
    assert verdict(ran.cell) == "error import"


def test_shell_runs_a_command_in_the_current_folder(here, backend):
    code = "import sys; open('made', 'w').write(input()); print(sys.version[:4]); sys.exit(7)"
    ran = here.tfmatrix("shell", "--tf", KERAS_2, "--backend", backend, "--", "python", "-c", code, stdin="typed\n")
    assert ran.code == 7
    assert ran.out == "3.11\n"
    assert (here.path / "made").read_text() == "typed"


def test_a_package_tied_to_the_minor_brings_no_second_tensorflow(here):
    script = "import os, tensorflow as tf, tf_keras; assert tf_keras.__version__.startswith('2.15.')"
    assert verdict(here.run(*here.scripts(a=script), "--with", "tf_keras").cell) == "pass"
    lock = json.loads(next(here.out.glob("environments/*/lock.json")).read_text())
    names = [package["name"] for package in lock["packages"]]
    assert names.count("tensorflow-cpu") == 1
    assert "tensorflow" not in names


def processes_with(word):
    processes = psutil.process_iter(["cmdline"])
    return [process for process in processes if word in (process.info["cmdline"] or ())]


def has_container_on(folder, engine):
    for container in engine.api.containers(all=True, filters={"label": OWNER_LABEL}):
        if any(str(folder) in mount["Source"] for mount in container["Mounts"]):
            return True
    return False


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_run_leaves_nothing_running_and_resumes(here, backend, number, status, request):
    mark = f"mark-{os.getpid()}-{backend}-{number}"
    (here.path / "state").mkdir()
    scripts = here.scripts(
        first="import tempfile; tempfile.mkstemp(dir='state', prefix='first')",
        second=f"""
            import os, subprocess, sys, time
            subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)", "{mark}"], start_new_session=True)
            if not os.path.exists("state/started"):
                open("state/started", "w").close()
                time.sleep(600)
        """,
    )
    flags = ["run", *scripts, "--tf", KERAS_2, "--backend", backend]
    flags += ["--jobs", "1", "--data", "state:rw", "--out", "out", "--json"]
    runner = subprocess.Popen([*COMMAND, *flags], cwd=here.path, stdout=subprocess.DEVNULL)
    wait_until(lambda: (here.path / "state/started").exists() and processes_with(mark), 900)
    runner.send_signal(number)
    assert runner.wait() == status
    wait_until(lambda: not processes_with(mark), 60)
    if backend == "docker":
        engine = request.getfixturevalue("engine")
        wait_until(lambda: not has_container_on(here.path, engine), 60)
    if number == signal.SIGINT:
        grid = json.loads((here.path / "out/grid.json").read_text())
        assert list(map(verdict, grid["cells"])) == ["pass", "error not-run"]
        assert (here.path / "out/junit.xml").exists()

    assert "--resume" in here.tfmatrix(*flags).err
    assert here.tfmatrix(*flags, "--resume").verdicts == {"first": "pass", "second": "pass"}
    assert len(list(here.path.glob("state/first*"))) == 1
    assert not processes_with(mark)
    here.scripts(first="print('edited')")
    changed = here.tfmatrix(*flags, "--resume")
    assert changed.code == 2
    assert "first.py has changed" in changed.err


def test_a_build_that_is_killed_is_made_again(here):
    flags = ["build", "fit_hang", "--tf", KERAS_2, "--device", "cpu"]
    flags += ["--with", "six==1.15.0", "--backend", "local", "--json"]
    folder = here.tfmatrix(*flags).json["environments"][0]["location"]
    subprocess.run(["rm", "-rf", folder], check=True)
    with subprocess.Popen([*COMMAND, *flags], cwd=here.path, stderr=subprocess.PIPE, text=True) as builder:
        next(line for line in builder.stderr if line.startswith("Checking"))
        builder.kill()
    again = here.tfmatrix(*flags)
    assert again.code == 0
    assert "Unpacking" in again.err


def uv(*arguments):
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    subprocess.run(command, check=True, env=os.environ | {"UV_SYSTEM_CERTS": "1"})


@pytest.fixture(params=["wheel", "git"])
def package(request, here):
    """What a user would give to pip."""
    if request.param == "wheel":
        uv("build", ROOT, "--out-dir", here.path / "dist")  # This builds the wheel from the sdist.
        return next(here.path.glob("dist/*.whl"))
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    return f"git+{ROOT.as_uri()}"


def test_installed_outside_the_checkout(here, package):
    venv = here.path / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, package)
    arguments = ["run", "gemm_launch", "--tf", OLD, "--device", "cpu", "--backend", "local", "--json"]
    ran = tfmatrix(*arguments, cwd=here.path, command=[venv / "bin/tfmatrix"], env={"PYTHONPATH": ""})
    assert ran.code == 0
    assert verdict(ran.cell) == "pass"
    (dockerfile,) = here.path.glob("results/*/environments/*/Dockerfile")
    assert "ADD " in dockerfile.read_text()
