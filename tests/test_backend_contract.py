"""What every backend must do, on real engines. Podman and Apptainer run as a user without privileges."""

import json
import signal
import socket

import psutil
import pytest

from support import NO_NETWORK, OLD, SAMPLES, finish, processes_in, verdict, wait_until

NO_DOCKER = {"DOCKER_HOST": "unix:///nonexistent"}
CPU = ["--device", "cpu"]
EVERY = ["local", "docker", "podman", "apptainer"]
every_backend = pytest.mark.parametrize("lab", EVERY, indirect=True)
every_container = pytest.mark.parametrize("lab", EVERY[1:], indirect=True)
daemonless = pytest.mark.parametrize("lab", EVERY[2:], indirect=True)

HANGS = """
    import tensorflow as tf
    queue = tf.FIFOQueue(1, tf.float32)
    with tf.Session() as session:
        session.run(queue.dequeue())
"""
LEAVES_A_DAEMON = """
    import os, subprocess, time
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    open("state/began", "w").close()
    while not os.path.exists("state/enough"):
        print(time.time())
        time.sleep(0.1)
"""


def run(lab, *arguments, **options):
    return lab.run(*arguments, *CPU, tf=OLD, backend=lab.backend, **options)


def containers(lab):
    """What the engine keeps of this folder's cells."""
    if lab.backend == "podman":
        every = lab.user.run("podman", "ps", "--all", "--quiet", check=True).stdout.split()
        return [each for each in every if str(lab.path) in lab.user.run("podman", "inspect", each).stdout]
    if lab.backend == "docker":
        return [each for each in lab.engine.api.containers(all=True) if str(lab.path) in str(each["Mounts"])]
    return []


@every_backend
def test_endings_are_told_apart(lab):
    scripts = lab.scripts(
        trains=(SAMPLES / "small_fit.py").read_text(),
        raises="raise KeyError('k')",
        crashes="import ctypes; ctypes.string_at(0)",
        ends_itself="import os; os.kill(os.getpid(), 15)",
        exits_as_podman_would="import os; os._exit(125)",
        exits_as_apptainer_would="import os; os._exit(255)",
        hangs=HANGS,
    )
    ran = run(lab, *scripts, "--stall", 8, "--jobs", 3)
    assert ran.verdicts == {
        "trains": "pass",
        "raises": "exception",
        "crashes": "crash",
        "ends_itself": "crash",
        "exits_as_podman_would": "exit",
        "exits_as_apptainer_would": "exit",
        "hangs": "hang",
    }, ran.err
    assert {cell["backend"] for cell in ran.cells} == {lab.backend}
    assert "SIGSEGV" in ran.of("crashes")["message"]
    assert "SIGTERM" in ran.of("ends_itself")["message"]
    assert "hangs.py:4" in json.dumps(ran.of("hangs"))
    assert "TF_SessionRun" in lab.log(ran.of("hangs"), "stacks.txt")
    assert lab.log(ran.of("exits_as_podman_would")) == ""


@every_backend
def test_a_cell_has_its_data_its_variables_and_its_set_up_and_no_network(lab):
    checks = """
        import multiprocessing, os, socket, tempfile
        assert open("in/a.txt").read() == "data"
        try:
            open("in/b.txt", "w")
        except OSError:
            open("out/made.txt", "w").write(os.environ["WORDS"])
        assert open("built").read() == "yes\\n"
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "-1"
        assert "ONLY_ON_THE_HOST" not in os.environ
        assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "docker"))] == []
        socket.socket().bind(("localhost", 0))
        multiprocessing.Lock()
        with tempfile.TemporaryFile(dir="/tmp") as large:
            large.write(bytes(100 * 2**20))
    """
    words = """it's $(touch x) `id` "quoted" é"""
    lab.write("""odd, "name"/a.txt""", "data")
    (lab.path / "written").mkdir()
    data = ["--data", """odd, "name":in""", "--data", "written:out:rw"]
    flags = [*data, "--no-network", "--env", f"WORDS={words}", "--setup", "echo yes > built"]
    ran = run(lab, *lab.scripts(checks=checks), *flags, env={"ONLY_ON_THE_HOST": "1"})
    assert verdict(ran.cell) == "pass", lab.log(ran.cell)
    made = lab.path / "written/made.txt"
    assert made.read_text(encoding="utf-8") == words
    assert made.stat().st_uid == lab.path.stat().st_uid


@every_backend
def test_cells_start_warm_and_a_second_run_builds_nothing(lab):
    scripts = lab.scripts(a="import tensorflow", b="import tensorflow")
    assert run(lab, *scripts, "--warm").code == 0
    again = run(lab, *scripts, "--warm", env=NO_NETWORK)
    assert [(verdict(cell), cell["warm"]) for cell in again.cells] == [("pass", True)] * 2
    assert again.err.count("\n") == 2, again.err


@every_backend
def test_a_cell_is_held_to_its_limits(lab):
    scripts = lab.scripts(
        eats="import time; held = b'x' * 2**30; time.sleep(30)",
        threads="""
            import threading, time
            for _ in range(400):
                threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
            time.sleep(30)
        """,
        modest="import time; held = b'x' * 2**26; time.sleep(1)",
    )
    ran = run(lab, *scripts, "--memory", "500M", env={"TFMATRIX_PROCESS_LIMIT": "150"})
    assert ran.verdicts == {"eats": "oom", "threads": "crash", "modest": "pass"}
    assert "limit of 150 processes" in ran.of("threads")["message"]


@every_backend
def test_nothing_is_left_after_a_kill_or_an_ordinary_end(lab):
    (lab.path / "state").mkdir()
    command = ["run", *lab.scripts(a=LEAVES_A_DAEMON), "--tf", OLD, *CPU, "--backend", lab.backend]
    command += ["--data", "state:rw", "--out", "out"]
    runner = lab.start(*command)
    wait_until((lab.path / "state/began").exists)
    marked = [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "600"]]
    started = {*psutil.Process(runner.pid).children(recursive=True), *marked}
    assert marked
    assert bool(containers(lab)) == (lab.backend in ("docker", "podman"))
    runner.send_signal(signal.SIGKILL)
    finish(runner)
    wait_until(lambda: not any(map(is_alive, started)) and not containers(lab), 90)

    (lab.path / "state/enough").touch()
    assert lab.tfmatrix(*command, "--resume").code == 0
    assert not processes_in(lab.path)
    assert not containers(lab)


def is_alive(process):
    try:
        return process.is_running() and process.status() != "zombie"
    except psutil.NoSuchProcess:
        return False


@every_backend
def test_a_shell_works_in_the_users_folder(lab):
    command = ["python", "-c", "import sys; open('made', 'w').write(input()); sys.exit(7)"]
    ran = lab.tfmatrix("shell", "--tf", OLD, *CPU, "--backend", lab.backend, "--", *command, stdin="typed\n")
    assert ran.code == 7, ran.err
    assert (lab.path / "made").read_text() == "typed"


@every_container
def test_a_container_sees_nothing_of_the_host_and_compiles_nothing(lab):
    secret = lab.path / lab.write("elsewhere/.secret", "x")
    checks = f"""
        import os, subprocess, sys
        assert not os.path.exists({str(secret)!r})
        assert not any(os.listdir("/home/" + name) for name in os.listdir("/home"))
        assert len([name for name in os.listdir("/proc") if name.isdecimal()]) < 5
        assert "CapEff:\\t0000000000000000" in open("/proc/self/status").read() or {lab.backend == "docker"}
        assert os.listdir("/data") == ["a.txt"]
        verbose = [sys.executable, "-E", "-v", "-c", "import tensorflow"]
        lines = subprocess.check_output(verbose, stderr=subprocess.STDOUT).decode().splitlines()
        sources = [line for line in lines if line.startswith("# code object from /")]
        assert len(lines) > 1000 and not sources, sources
    """
    lab.write("data/a.txt", "")
    site = {"APPTAINER_BIND": str(secret.parent), "SINGULARITY_BINDPATH": str(secret.parent)}
    ran = run(lab, lab.write("project/checks.py", checks), "--data", "data:/data", env=site)
    assert verdict(ran.cell) == "pass", lab.log(ran.cell)


@daemonless
def test_a_strangers_code_runs_there_by_default_and_cannot_reach_the_hosts_loopback(lab):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f"""
            import socket, tensorflow
            raise KeyError(socket.socket().connect_ex({server.getsockname()}) == 0)
        """
        own = run(lab, *lab.scripts(a=script))
        assert "KeyError: True" in own.cell["message"]
        assert lab.tfmatrix("bundle", lab.out, "--no-check", "--out", "theirs.zip").code == 0
        theirs = lab.tfmatrix("rerun", "theirs.zip", "--json", env=NO_DOCKER)
    assert theirs.cell["backend"] == lab.backend
    assert "KeyError: False" in theirs.cell["message"]
    assert "a stranger's code gets none" in theirs.err


@daemonless
def test_an_engine_that_cannot_start_a_container_is_the_hosts_error(lab):
    lab.write("data/a.txt", "")
    ran = run(lab, *lab.scripts(a="pass"), "--data", "data:/proc/nowhere")
    assert verdict(ran.cell) == "error host"
    assert "cannot start a container" in ran.cell["message"]
    assert "/proc/nowhere" in ran.cell["message"]


@daemonless
def test_doctor_knows_the_engine(lab):
    findings = {each["check"]: each for each in lab.tfmatrix("doctor", "--json", env=NO_DOCKER).json["findings"]}
    other = ({"podman", "apptainer"} - {lab.backend}).pop()
    assert findings[lab.backend]["status"] == "ok"
    assert "no program" not in findings[lab.backend]["message"]
    assert "no program" in findings[other]["message"]
