"""What is particular to one engine: its layers, its way to a card, and its images."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest

from slurm_cluster import running_cluster
from support import OLD, TURING, lacking, verdict, wait_until
from tfmatrix.backends.containers import dockerfiles
from tfmatrix.backends.docker import builder
from tfmatrix.backends.docker.image_store import DockerImages
from tfmatrix.model.lock import Archive, Lock

CPU = ["--device", "cpu"]
podman = pytest.mark.parametrize("lab", ["podman"], indirect=True)
apptainer = pytest.mark.parametrize("lab", ["apptainer"], indirect=True)
daemonless = pytest.mark.parametrize("lab", ["podman", "apptainer"], indirect=True)
LOADS_THE_DRIVER = """
    import ctypes, os
    ctypes.CDLL("libcuda.so.1").cuLaunchKernel(None)
    print("card:", os.environ.get("CUDA_VISIBLE_DEVICES"), os.environ.get("FROM_CDI"))
"""


def location(lab, *flags):
    built = lab.tfmatrix("build", "fit_hang", "--tf", OLD, *CPU, "--backend", lab.backend, "--json", *flags)
    return built.json["environments"][0]["location"]


def test_a_loaded_layer_is_what_dockers_builder_makes_of_the_same_dockerfile(engine, tmp_path):
    lock = Lock("2.15.1", "tensorflow", "3.11", "2024-03-08", (), (Archive("six", "1", "", "", ""),))
    variables = {"PATH": "/a b/bin", "XLA_FLAGS": """--dir="/it's $HOME" \\ é"""}
    dockerfile = dockerfiles.render("packages", parent=engine.base, lock=lock, packages=(), variables=variables)
    images = DockerImages(engine)
    ways = {"loaded": images.build, "built": lambda *arguments: builder.build(engine, *arguments)}
    look = "cd /opt; find . -printf '%p %M %U %l\n' | sort; find . -type f -printf '%s %Ts\n'; env | grep -v HOSTNAME"
    seen = []
    for way, build in ways.items():
        folder = tmp_path / way
        (folder / "python/lib").mkdir(parents=True, mode=0o700)
        (folder / "python/lib/a.py").write_text("print()")
        os.utime(folder / "python/lib/a.py", (1000.7, 1000.7))
        (folder / "python/link").symlink_to("lib/a.py")
        (folder / "Dockerfile").write_text(dockerfile, encoding="utf-8")
        name = f"tfmatrix-test:{uuid.uuid4().hex}"
        build(folder, name, way)
        try:
            labels = engine.api.inspect_image(name)["Config"]["Labels"]
            labels.pop("tfmatrix.build", None)
            printed = subprocess.check_output(["docker", "run", "--rm", name, "sh", "-c", look], encoding="utf-8")
            seen.append((labels, sorted(printed.splitlines())))
        finally:
            engine.api.remove_image(name)
    engine.close()
    assert seen[0][0] == seen[1][0]
    assert set(seen[0][1]) ^ set(seen[1][1]) == set()
    assert f"XLA_FLAGS={variables['XLA_FLAGS']}" in seen[0][1]
    assert "7 1000" in seen[0][1]


@pytest.mark.parametrize("lab", ["docker"], indirect=True)
def test_an_image_with_another_small_package_adds_one_small_layer(lab):
    first, other = (lab.engine.api.inspect_image(location(lab, *flags)) for flags in ([], ["--with", "six==1.15.0"]))
    *shared, own = other["RootFS"]["Layers"]
    assert first["RootFS"]["Layers"][:-1] == shared
    assert own not in first["RootFS"]["Layers"]
    assert lab.engine.api.history(other["Id"])[0]["Size"] < 0.1 * other["Size"]
    lab.engine.api.remove_image(other["Id"])


@podman
def test_auto_does_not_take_podmans_socket_for_dockers(lab):
    socket = lab.path / "podman.sock"
    lab.scripts(a="import tensorflow")
    lab.hand_over()
    with subprocess.Popen(
        [*lab.user.start, "podman", "system", "service", "--time=0", f"unix://{socket}"], cwd="/"
    ) as service:
        try:
            wait_until(socket.exists, 60)
            ran = lab.run("a.py", *CPU, tf=OLD, backend="auto", env={"DOCKER_HOST": f"unix://{socket}"})
        finally:
            service.terminate()
    assert (verdict(ran.cell), ran.cell["backend"]) == ("pass", "podman")


@pytest.fixture
def driver(lab, library):
    """The stand-ins for the driver and NVML where the user can read them, with a card, and the variables for that."""
    if os.geteuid() != 0:
        lacking("Installing a stand-in for the driver needs root.")
    subprocess.run(["cp", "-r", library, lab.path / "driver"], check=True)
    card = f"GPU-{uuid.uuid4()}"
    facts = {"driver0": "550.54", "count0": 1, "name0": TURING[0], "capability0": TURING[1], "uuid0": card}
    for name, value in facts.items():
        lab.write(f"nvml/{name}", str(value))
    return card, {"FAKE_NVML": str(lab.path / "nvml"), "LD_LIBRARY_PATH": str(lab.path / "driver")}


@podman
def test_podman_gets_the_chosen_card_through_cdi(lab, driver):
    card, variables = driver
    mount = {"hostPath": str(lab.path / "driver/libcuda.so.1"), "containerPath": "/usr/lib/libcuda.so.1"}
    devices = [
        {"name": name, "containerEdits": {"env": [f"FROM_CDI={name}"], "mounts": [mount | {"options": ["bind"]}]}}
        for name in ("GPU-another", card)
    ]
    flags = [*lab.scripts(a=LOADS_THE_DRIVER), "--image", location(lab), "--device", "gpu"]
    unspecified = lab.run(*flags, tf=None, backend="podman", env=variables)
    assert verdict(unspecified.cell) == "error host"
    assert unspecified.cell["cause"]["id"] == "no-cdi-device"

    specification = Path(f"/var/run/cdi/tfmatrix-{card}.json")
    specification.parent.mkdir(exist_ok=True)
    specification.write_text(json.dumps({"cdiVersion": "0.3.0", "kind": "nvidia.com/gpu", "devices": devices}))
    try:
        ran = lab.run(*flags, tf=None, backend="podman", env=variables)
    finally:
        specification.unlink()
    assert verdict(ran.cell) == "pass", ran.cell["message"]
    assert f"card: None {card}" in lab.log(ran.cell)


@pytest.fixture
def sif(lab):
    """An image file, as a user would have one."""
    root = location(lab)
    lab.hand_over()
    packing = ["build", "--mksquashfs-args=-noI -noD -noF", lab.path / "own.sif", root]
    built = lab.user.run("env", f"PATH={Path(lab.program).parent}:{os.defpath}", lab.program, *packing)
    assert built.returncode == 0, built.stderr
    yield lab.path / "own.sif"
    for facts in lab.cache.glob("apptainer-images/*/image.json"):
        if str(lab.path) in facts.read_text():
            subprocess.run(["rm", "-rf", facts.parent], check=True)


@apptainer
def test_apptainer_runs_an_image_file_with_the_hosts_driver_and_the_chosen_card(lab, driver, sif):
    """`--nv` finds the driver in the linker's cache, so the command gets one in which the stand-in is installed."""
    card, variables = driver
    cache = lab.path / "ld.so.cache"
    subprocess.run(["/sbin/ldconfig", "-X", "-C", cache, lab.path / "driver"], check=True)
    lab.command = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /etc/ld.so.cache && exec "$@"',
        cache,
        *lab.command,
    ]
    flags = [*lab.scripts(a=LOADS_THE_DRIVER), "--image", sif, "--device", "gpu,cpu"]
    ran = lab.run(*flags, tf=None, backend="apptainer", env=variables)
    by_device = {cell["axes"]["device"]: cell for cell in ran.cells}
    assert verdict(by_device["gpu"]) == "pass", by_device["gpu"]["message"]
    assert by_device["gpu"]["backend"] == "apptainer"
    assert f"card: {card} None" in lab.log(by_device["gpu"])
    assert "libcuda.so.1: cannot open" in by_device["cpu"]["message"]


@apptainer
def test_an_image_that_a_purge_has_damaged_is_made_again_and_no_script_is_blamed(lab):
    root = Path(location(lab, "--with", "six==1.13.0"))
    (purged,) = root.glob("opt/tfmatrix/python/lib/*/site-packages/six.py")
    purged.unlink()
    ran = lab.run(*lab.scripts(a="import tensorflow"), "--with", "six==1.13.0", *CPU, tf=OLD, backend="apptainer")
    assert verdict(ran.cell) == "pass"
    assert "six.py), and have been rebuilt" in ran.err


@apptainer
def test_what_looks_into_a_container_has_no_more_rights_than_to_read_it(lab):
    from tfmatrix.backends.apptainer.backend import JOINER
    from tfmatrix.backends.apptainer.images import CONTAINED
    from tfmatrix.backends.local_limits import family_of

    command = [*lab.user.start, lab.program, "exec", *CONTAINED, "--net", "--network=none", location(lab)]
    with subprocess.Popen([*command, "sh", "-c", "echo; read _"], stdin=-1, stdout=-1, cwd="/") as container:
        container.stdout.readline()
        pids = [str(each.pid) for each in family_of(container.pid)]
        python = lab.user.tfmatrix[0]
        script = Path(JOINER[-1]).read_text()
        look = "grep CapEff /proc/self/status; cat /proc/net/dev; ls /opt"
        seen = lab.user.run(python, "-c", script, *pids, "--", "sh", "-c", look)
    assert f"CapEff:\t{1 << 19:016x}\n" in seen.stdout, seen.stderr
    assert seen.stdout.count(":") == 2  # That line's, and the loopback's.
    assert seen.stdout.endswith("tfmatrix\n")


@apptainer
def test_two_slurm_nodes_run_in_one_apptainer_image(lab):
    script = """
        import os, time, tensorflow
        assert os.path.isdir("/.singularity.d") and not os.path.exists("/usr/bin/sbatch")
        time.sleep(3)
    """
    root = Path(location(lab))
    made_at = root.stat().st_ctime_ns
    with running_cluster():
        flags = [*lab.scripts(a=script, b=script, bad="raise KeyError('k')"), "--slurm"]
        ran = lab.run(*flags, tf=OLD, backend="auto")
    assert ran.verdicts == {"a": "pass", "b": "pass", "bad": "exception"}, ran.err
    assert {cell["node"] for cell in ran.cells} == {"node1", "node2"}
    assert {cell["backend"] for cell in ran.cells} == {"apptainer"}
    assert root.stat().st_ctime_ns == made_at


@pytest.mark.builds_images
@daemonless
def test_system_packages_are_installed_without_root_and_gc_removes_the_images(lab):
    """OpenSSH's client gives one of its files to a group of its own."""
    script = lab.scripts(a="import subprocess, tensorflow; subprocess.check_call(['ssh', '-V'])")
    ran = lab.run(*script, "--system-package", "openssh-client", *CPU, tf=OLD, backend=lab.backend)
    assert verdict(ran.cell) == "pass", lab.log(ran.cell)
    labels = [item["label"] for item in lab.tfmatrix("gc", "--all", "--json").json["items"] if item["removed"]]
    assert "openssh-client" in labels
    assert "Building the image of" in lab.run(*lab.scripts(b="pass"), *CPU, tf=OLD, backend=lab.backend).err
