"""GPU planning and verdicts, with a stand-in for NVML's library. Nothing here has a real card."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import tarfile
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import BUSY, HOPPER, KERAS_2, PASCAL, TURING, Folder, verdict
from tfmatrix.backends.base import Check, Environment, Launch
from tfmatrix.backends.borrowed_cuda import borrow
from tfmatrix.backends.docker.cards import request
from tfmatrix.backends.local import LocalBackend
from tfmatrix.gpu import driver
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Lock
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import Card, Host
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.workflows.doctor import toolkit


def plan(here, env, *flags):
    return here.tfmatrix("plan", "gemm_launch", "--json", *flags, env=env).cells


def run(here, python, env, *arguments):
    return here.run(*arguments, "--interpreter", python, "--data", "nvml:rw", tf=None, env=env)


def test_each_model_of_card_is_a_value_of_the_gpu_axis(here, host):
    env = host(PASCAL, TURING, TURING)
    assert [
        (c["axes"]["device"], c["axes"].get("gpu"), c["axes"].get("cuda")) for c in plan(here, env, "--tf", "2.15")
    ] == [
        ("cpu", None, None),
        ("gpu", PASCAL[0], "12.2"),
        ("gpu", TURING[0], "12.2"),
    ]
    assert [cell["axes"]["gpu"] for cell in plan(here, env, "--gpus", "2", "--device", "gpu")] == [TURING[0]]
    assert "0 is a GeForce GTX 1080 Ti" in here.tfmatrix("plan", "--gpus", "7", env=env).err


def test_the_plan_says_what_this_host_cannot_run_and_why(here, host):
    old = plan(here, host(TURING, driver="440.33"), "--tf", "2.1,2.15", "--device", "gpu")
    assert [verdict(cell) for cell in old] == ["planned", "skip incompatible"]
    assert "Driver 440.33 is too old for CUDA 12.2" in old[1]["message"]
    too_new, from_ptx, native = plan(here, host(HOPPER), "--tf", "1.14,2.10,2.18", "--device", "gpu")
    assert "too new for CUDA 10.0" in too_new["message"]
    assert "compiled from PTX" in from_ptx["notes"][-1]
    assert (verdict(native), native["notes"]) == ("planned", [])
    assert (
        "too old for cuDNN 9.11"
        in plan(here, host(PASCAL), "--tf", "2.20", "--cudnn", "9.11", "--device", "gpu")[0]["message"]
    )


def test_pairs_of_cuda_and_cudnn(here, host):
    cells = plan(here, host(TURING), "--tf", "2.4,2.13", "--cuda", "11.0,11.2", "--device", "gpu")
    assert [verdict(cell) for cell in cells] == ["planned", "skip incompatible", "skip incompatible", "planned"]
    assert "lacks those names" in cells[1]["message"]
    assert (cells[3]["axes"]["cudnn"], "untested with 11.2" in " ".join(cells[3]["notes"])) == ("8.9", True)
    assert (
        "libcudnn.so.9" in plan(here, host(TURING), "--tf", "2.18", "--cudnn", "8.9", "--device", "gpu")[0]["message"]
    )


def test_without_a_card_gpu_cells_are_skipped_and_the_run_is_no_success(here):
    ran = here.run("gemm_launch", "--device", "gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (ran.code, verdict(ran.cell)) == (3, "skip no-gpu")


def test_one_cell_holds_a_card_even_across_runs_and_a_cpu_cell_sees_none(here, host, python):
    env = host(TURING, TURING)
    script = """
        import os, time
        card = os.environ["CUDA_VISIBLE_DEVICES"]
        print(card)
        if card != "-1":
            os.mkdir("nvml/" + card)
            time.sleep(1)
            os.rmdir("nvml/" + card)
    """
    here.scripts(holds=script)
    second = Folder(here.path)
    second.runs = 10
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: run(each, python, env, "holds.py", "--repeat", 4), (here, second)))
    said = [path.read_text().strip() for path in here.path.glob("run-*/cells/*/*/output.log")]
    assert (len(said), said.count("-1")) == (16, 8)
    assert set(said) == {"-1", *(path.read_text() for path in here.path.glob("nvml/uuid*"))}


def test_a_hang_gives_the_cards_state_at_that_moment(here, host, python):
    script = """
        import time
        for name, value in ("heat0", 44), ("throttle0", 0x24), ("xid0", 31):
            open("nvml/" + name, "w").write(str(value))
        time.sleep(600)
    """
    cell = run(
        here, python, host(TURING, pid0=os.getpid()), *here.scripts(a=script), "--device", "gpu", "--stall", 3
    ).cell
    assert verdict(cell) == "hang"
    assert "97% busy, 7.0 GB of 8.0 GB in use, 84 °C, throttled (software thermal)" in cell["message"]
    assert all(words in " ".join(cell["notes"]) for words in ("Xid 31", f"meanwhile: {os.getpid()}", "throttled"))
    assert "GPU temperature" in (here.out / "grid.html").read_text()


def test_compiling_ptx_is_no_hang_and_its_cache_is_kept(here, host, python):
    compiling = """
        import os, time
        os.system("for n in 1 2 3 4 5 6 7 8; do sleep 1; echo >> $CUDA_CACHE_PATH/kernels; done &")
        time.sleep(10)  # the growing cache is the only sign of life
    """
    env = host(HOPPER) | {"TFMATRIX_CACHE": str(here.path / "cache")}
    cell = run(here, python, env, *here.scripts(a=compiling), "--device", "gpu", "--stall", 2).cell
    assert (verdict(cell), "from PTX" in " ".join(cell["notes"])) == ("error gpu-unused", True)
    assert (here.path / "cache/ptx/kernels").read_text() == "\n" * 8


def test_a_lost_card_makes_the_remaining_cells_errors_of_the_host(here, host, python):
    scripts = here.scripts(loses="open('nvml/lost0', 'w').write('1'); raise SystemExit(1)", later="")
    ran = run(here, python, host(TURING), *scripts)
    assert [(cell["axes"]["device"], verdict(cell)) for cell in ran.cells if cell["axes"]["device"] == "gpu"] == [
        ("gpu", "error host")
    ] * 2
    assert verdict(ran.cells[2]) == "pass"


@pytest.mark.parametrize(("xid", "wanted"), [(13, "pass"), (109, "pass"), (63, "error host"), (94, "error host")])
def test_only_some_xids_can_be_the_applications(here, host, python, xid, wanted):
    script = BUSY + f"    open('nvml/xid0', 'w').write('{xid}')"
    cell = run(here, python, host(TURING), *here.scripts(a=script), "--device", "gpu").cell
    assert (verdict(cell), f"Xid {xid}" in " ".join([cell["message"], *cell["notes"]])) == (wanted, True)


def test_blackwell_needs_a_ptxas_that_knows_it(here, host):
    env = host(("GeForce RTX 5090", 120), driver="575.51.03")
    old, built_for = plan(here, env, "--tf", "2.15,2.20", "--device", "gpu")
    assert (verdict(old), verdict(built_for)) == ("skip incompatible",) * 2
    assert "Use a later TensorFlow" in old["message"]
    assert "Try --cuda 12.8 --cudnn 9.7" in built_for["message"]
    (advised,) = plan(here, env, "--tf", "2.20", "--device", "gpu", "--cuda", "12.8", "--cudnn", "9.7")
    assert verdict(advised) == "planned"


def test_ptx_that_cannot_be_compiled_is_the_environments_fault(here, host, python):
    fails = BUSY + "    print(\"'cuModuleLoadData' failed with 'CUDA_ERROR_INVALID_PTX'\")\n"
    scripts = here.scripts(fails=fails + "    raise RuntimeError('CUDA_ERROR_INVALID_HANDLE')", goes_on=fails)
    ran = run(here, python, host(TURING), *scripts, "--device", "gpu")
    assert ran.verdicts == {"fails": "error build", "goes_on": "pass"}


def test_a_local_cell_gets_the_drivers_folder_and_devices(here, library, python, monkeypatch):
    here.write("bin/nvidia-modprobe", f'#!/bin/sh\necho "$* $(readlink /proc/self/ns/mnt)" > {here.path}/asked')
    (here.path / "bin/nvidia-modprobe").chmod(0o755)
    here.write("cuda/stubs/libcuda.so.1", "")
    monkeypatch.setenv("PATH", f"{here.path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{here.path}/cuda/stubs:{here.path}/other:{library}")
    monkeypatch.setattr(driver, "UNIFIED_MEMORY", here.path / "no-such-device")
    backend = LocalBackend(Conda(Downloads(Index(Context()))), Options())
    built = Environment("", python, {"LD_LIBRARY_PATH": "/locked/cuda"}, Check())

    def library_path(gpu):
        launch = Launch(["/usr/bin/printenv", "LD_LIBRARY_PATH"], here.path, "/", gpu=gpu)
        with contextlib.closing(backend.start(built, launch)) as process:
            return b"".join(process.output()).decode().strip()

    assert (library_path(None), (here.path / "asked").exists()) == ("/locked/cuda", False)
    assert library_path("GPU-1") == f"/locked/cuda:{library}"
    outside_any_cell = os.readlink("/proc/self/ns/mnt")
    assert (here.path / "asked").read_text() == f"--unified-memory --create-nvidia-device-file=0 {outside_any_cell}\n"


def test_mig_slices_are_cards(here, host, python):
    slices = {"slices0": 2, "capability0": 80}
    for number in (10, 11):
        slices |= {f"name{number}": "A100 MIG 1g.5gb", f"uuid{number}": f"MIG-{uuid.uuid4()}"}
    env = host(("A100", 80), TURING, **slices)
    assert [cell["axes"]["gpu"] for cell in plan(here, env, "--device", "gpu")] == ["A100 MIG 1g.5gb", TURING[0]]
    assert "0:1 is a A100 MIG" in here.tfmatrix("plan", "--gpus", "0:2", env=env).err
    faults = "    open('nvml/instance0', 'w').write('%d'); open('nvml/xid0', 'w').write('94')"
    scripts = here.scripts(in_its_slice=BUSY + faults % 2, in_another=BUSY + faults % 1)
    ran = run(here, python, env, *scripts, "--device", "gpu", "--gpus", "0:1")
    assert ran.verdicts == {"in_its_slice": "error host", "in_another": "pass"}
    assert f"card={slices['uuid11']}" in here.log(ran.of("in_another"))


def test_docker_uses_cdi_where_it_has_no_hook(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    machine = Host(cards=(Card(0, "GPU-a1", "H100", "9.0", 0),))
    spec = 'kind: nvidia.com/gpu\ndevices:\n- name: "0"\n- name: GPU-a1\n'
    (tmp_path / "nvidia.yaml").write_text(spec)
    for info in (
        {"CDISpecDirs": [str(tmp_path)]},
        {"DiscoveredDevices": [{"Source": "cdi", "ID": "nvidia.com/gpu=GPU-a1"}]},
    ):
        assert "through CDI" in toolkit(info, machine).message
        asked = request(info, "GPU-a1")
        assert (asked.driver, asked.device_ids, asked.count) == ("cdi", ["nvidia.com/gpu=GPU-a1"], 0)
    by_index = {"DiscoveredDevices": [{"Source": "cdi", "ID": "nvidia.com/gpu=0"}]}
    assert "nvidia-ctk cdi generate" in toolkit(by_index, machine).fix
    assert "Install" in toolkit({"DiscoveredDevices": [{"Source": "cdi", "ID": "amd.com/gpu=0"}]}, machine).fix
    assert request(by_index | {"Runtimes": {"nvidia": {}}}, "GPU-a1").device_ids == ["GPU-a1"]


def test_docker_asks_for_the_card_and_names_a_missing_toolkit(here, host, engine):
    if shutil.which("nvidia-container-runtime-hook"):
        pytest.skip("This host has the toolkit.")
    flags = ["--tf", KERAS_2, "--device", "cpu", "--backend", "docker", "--json"]
    image = here.tfmatrix("build", "fit_hang", *flags).json["environments"][0]["location"]
    cell = here.run(
        "gemm_launch", "--image", image, "--device", "gpu", tf=None, backend="docker", env=host(TURING)
    ).cell
    assert (verdict(cell), cell["cause"]["id"]) == ("error host", "no-container-toolkit")


def test_doctor(here, host):
    ran = here.tfmatrix(
        "doctor", "--json", env=host(HOPPER, driver="515.43") | {"DOCKER_HOST": f"unix://{here.path}/no"}
    )
    findings = {each["check"]: each for each in ran.json["findings"]}
    assert {"engine", "permissions", "driver", "cards", "disk", "index", "ptrace"} <= set(findings)
    assert (findings["engine"]["status"], findings["index"]["status"]) == ("warning", "ok")
    assert all(each["fix"] for each in findings.values() if each["status"] != "ok")
    runnable = [minor for row in ran.json["tensorflow"] if row["runs"] for minor in row["tensorflow"]]
    assert runnable == [f"2.{minor}" for minor in range(4, 15)]
    broken = here.tfmatrix("doctor", env={"TFMATRIX_CACHE": str(here.path / "nvml/count0/cache")})
    assert (broken.code, "TFMATRIX_CACHE" in broken.out) == (3, True)


CUDA_9 = [f"lib{name}.so.9.0" for name in ("cudart", "cublas", "cufft", "curand", "cusolver")] + ["libcudnn.so.7"]


@pytest.fixture
def stand_in_folder(tmp_path, library):
    """Empty libraries under CUDA 9.0's names, laid out as NVIDIA's installer lays them."""
    folder = tmp_path / "usr/local/cuda-9.0/lib64"
    (folder / "stubs").mkdir(parents=True)
    (folder / "stubs/libcublas.so.9.0.1").write_text("a stub that must not be taken")
    for name in CUDA_9:
        subprocess.run(
            ["cc", "-shared", "-xc", os.devnull, f"-Wl,-soname,{name}", "-o", folder / f"{name}.1.4"], check=True
        )
        (folder / name).symlink_to(f"{name}.1.4")
    return tmp_path / "usr"


@pytest.fixture
def stand_in_image(engine, stand_in_folder):
    stream, name = io.BytesIO(), f"tfmatrix-stand-in:{uuid.uuid4().hex}"
    with tarfile.open(fileobj=stream, mode="w") as tar:
        tar.add(stand_in_folder, "usr")
    engine.api.import_image_from_data(stream.getvalue(), *name.split(":"))
    yield name
    engine.api.remove_image(name)


@pytest.mark.parametrize(
    ("source", "backend"),
    [("stand_in_folder", "local"), pytest.param("stand_in_image", "docker", marks=pytest.mark.builds_images)],
)
def test_cuda_9_comes_from_a_folder_or_an_image(here, request, source, backend):
    flags = ["--tf", "1.8", "--device", "gpu", "--cuda-from", request.getfixturevalue(source), "--backend", backend]
    ran = here.tfmatrix(
        "shell",
        *flags,
        "--",
        "python",
        "-c",
        "import glob, os, sysconfig; os.execvp('ldd', ['ldd', *glob.glob(sysconfig.get_paths()['purelib'] + '/tensorflow/*.so')])",
    )
    assert ran.code == 0, ran.err
    assert {line.split()[0] for line in ran.out.splitlines() if "=> not found" in line} == {"libcuda.so.1"}
    assert "libcublas.so.9.0 => /" in ran.out
    if backend == "docker":
        api = request.getfixturevalue("engine").api
        image = json.loads(here.tfmatrix("build", "gemm_launch", *flags, "--json").out)["environments"][0]["location"]
        for tag in [tag for layer in api.history(image) for tag in layer["Tags"] or ()][:3]:
            api.remove_image(tag)


def test_a_source_of_cuda_9_that_lacks_a_library_is_named(tmp_path, stand_in_folder):
    next(stand_in_folder.rglob("libcufft.so.9.0")).unlink()
    lock = Lock("1.8.0", "tensorflow-gpu", "3.6", "2018-04-28", (), (), "9.0", "7", cuda_from=str(stand_in_folder))
    with pytest.raises(CellError, match=r"lacks libcufft.so.9.0. .*--cuda-from"):
        borrow(Context(tmp_path / "cache"), lock)
