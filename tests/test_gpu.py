"""GPU planning and verdicts, with a stand-in for NVML's library. Nothing here has a real card."""

import io
import os
import shutil
import subprocess
import tarfile
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import BUSY, HOPPER, KERAS_2, PASCAL, TURING, Folder, verdict


def plan(here, env, *flags):
    return here.tfmatrix("plan", "gemm_launch", "--json", *flags, env=env).cells


def run(here, python, env, *arguments):
    return here.run(*arguments, "--interpreter", python, "--data", "nvml:rw", tf=None, env=env)


def axis(cells, name):
    return [cell["axes"].get(name) for cell in cells]


def notes_of(cell):
    return " ".join(cell["notes"])


def test_each_model_of_card_is_a_value_of_the_gpu_axis(here, host):
    env = host(PASCAL, TURING, TURING)
    cells = plan(here, env, "--tf", "2.15")
    assert axis(cells, "device") == ["cpu", "gpu", "gpu"]
    assert axis(cells, "gpu") == [None, PASCAL[0], TURING[0]]
    assert axis(cells, "cuda") == [None, "12.2", "12.2"]
    chosen = plan(here, env, "--gpus", "2", "--device", "gpu")
    assert axis(chosen, "gpu") == [TURING[0]]
    assert "0 is a GeForce GTX 1080 Ti" in here.tfmatrix("plan", "--gpus", "7", env=env).err


def test_the_plan_says_what_this_host_cannot_run_and_why(here, host):
    old = plan(here, host(TURING, driver="440.33"), "--tf", "2.1,2.15", "--device", "gpu")
    assert [verdict(cell) for cell in old] == ["planned", "skip incompatible"]
    assert "Driver 440.33 is too old for CUDA 12.2" in old[1]["message"]
    too_new, from_ptx, native = plan(here, host(HOPPER), "--tf", "1.14,2.10,2.18", "--device", "gpu")
    assert "too new for CUDA 10.0" in too_new["message"]
    assert "compiled from PTX" in from_ptx["notes"][-1]
    assert verdict(native) == "planned"
    assert native["notes"] == []
    (too_old,) = plan(here, host(PASCAL), "--tf", "2.20", "--cudnn", "9.11", "--device", "gpu")
    assert "too old for cuDNN 9.11" in too_old["message"]


def test_pairs_of_cuda_and_cudnn(here, host):
    cells = plan(here, host(TURING), "--tf", "2.4,2.13", "--cuda", "11.0,11.2", "--device", "gpu")
    assert [verdict(cell) for cell in cells] == ["planned", "skip incompatible", "skip incompatible", "planned"]
    assert "lacks those names" in cells[1]["message"]
    assert cells[3]["axes"]["cudnn"] == "8.9"
    assert "untested with 11.2" in notes_of(cells[3])
    (wrong_cudnn,) = plan(here, host(TURING), "--tf", "2.18", "--cudnn", "8.9", "--device", "gpu")
    assert "libcudnn.so.9" in wrong_cudnn["message"]


def test_without_a_card_gpu_cells_are_skipped_and_the_run_is_no_success(here):
    ran = here.run("gemm_launch", "--device", "gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    assert ran.code == 3
    assert verdict(ran.cell) == "skip no-gpu"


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
    assert len(said) == 16
    assert said.count("-1") == 8
    uuids = {path.read_text() for path in here.path.glob("nvml/uuid*")}
    assert set(said) == {"-1", *uuids}


def test_a_hang_gives_the_cards_state_at_that_moment(here, host, python):
    script = """
        import time
        for name, value in ("heat0", 44), ("throttle0", 0x24), ("xid0", 31):
            open("nvml/" + name, "w").write(str(value))
        time.sleep(600)
    """
    env = host(TURING, pid0=os.getpid())
    cell = run(here, python, env, *here.scripts(a=script), "--device", "gpu", "--stall", 3).cell
    assert verdict(cell) == "hang"
    assert "97% busy, 7.0 GB of 8.0 GB in use, 84 °C, throttled (software thermal)" in cell["message"]
    assert "Xid 31" in notes_of(cell)
    assert f"meanwhile: {os.getpid()}" in notes_of(cell)
    assert "throttled" in notes_of(cell)
    assert "GPU temperature" in (here.out / "grid.html").read_text()


def test_compiling_ptx_is_no_hang_and_its_cache_is_kept(here, host, python):
    compiling = """
        import os, time
        os.system("for n in 1 2 3 4 5 6 7 8; do sleep 1; echo >> $CUDA_CACHE_PATH/kernels; done &")
        time.sleep(10)  # the growing cache is the only sign of life
    """
    env = host(HOPPER) | {"TFMATRIX_CACHE": str(here.path / "cache")}
    cell = run(here, python, env, *here.scripts(a=compiling), "--device", "gpu", "--stall", 2).cell
    assert verdict(cell) == "error gpu-unused"
    assert "from PTX" in notes_of(cell)
    assert (here.path / "cache/ptx/kernels").read_text() == "\n" * 8


def test_a_lost_card_makes_the_remaining_cells_errors_of_the_host(here, host, python):
    scripts = here.scripts(loses="open('nvml/lost0', 'w').write('1'); raise SystemExit(1)", later="")
    ran = run(here, python, host(TURING), *scripts)
    on_the_card = [cell for cell in ran.cells if cell["axes"]["device"] == "gpu"]
    assert [verdict(cell) for cell in on_the_card] == ["error host", "error host"]
    assert verdict(ran.cells[2]) == "pass"


@pytest.mark.parametrize(("xid", "expected"), [(13, "pass"), (109, "pass"), (63, "error host"), (94, "error host")])
def test_only_some_xids_can_be_the_applications(here, host, python, xid, expected):
    script = BUSY + f"    open('nvml/xid0', 'w').write('{xid}')"
    cell = run(here, python, host(TURING), *here.scripts(a=script), "--device", "gpu").cell
    assert verdict(cell) == expected
    assert f"Xid {xid}" in cell["message"] + notes_of(cell)


def test_blackwell_needs_a_ptxas_that_knows_it(here, host):
    env = host(("GeForce RTX 5090", 120), driver="575.51.03")
    old, built_for = plan(here, env, "--tf", "2.15,2.20", "--device", "gpu")
    assert verdict(old) == "skip incompatible"
    assert verdict(built_for) == "skip incompatible"
    assert "Use a later TensorFlow" in old["message"]
    assert "Try --cuda 12.8 --cudnn 9.7" in built_for["message"]
    (advised,) = plan(here, env, "--tf", "2.20", "--device", "gpu", "--cuda", "12.8", "--cudnn", "9.7")
    assert verdict(advised) == "planned"


def test_ptx_that_cannot_be_compiled_is_the_environments_fault(here, host, python):
    fails = BUSY + "    print(\"'cuModuleLoadData' failed with 'CUDA_ERROR_INVALID_PTX'\")\n"
    scripts = here.scripts(fails=fails + "    raise RuntimeError('CUDA_ERROR_INVALID_HANDLE')", goes_on=fails)
    ran = run(here, python, host(TURING), *scripts, "--device", "gpu")
    assert ran.verdicts == {"fails": "error build", "goes_on": "pass"}


def test_mig_slices_are_cards(here, host, python):
    slices = {"slices0": 2, "capability0": 80}
    for number in (10, 11):
        slices |= {f"name{number}": "A100 MIG 1g.5gb", f"uuid{number}": f"MIG-{uuid.uuid4()}"}
    env = host(("A100", 80), TURING, **slices)
    cells = plan(here, env, "--device", "gpu")
    assert axis(cells, "gpu") == ["A100 MIG 1g.5gb", TURING[0]]
    assert "0:1 is a A100 MIG" in here.tfmatrix("plan", "--gpus", "0:2", env=env).err
    faults = "    open('nvml/instance0', 'w').write('%d'); open('nvml/xid0', 'w').write('94')"
    scripts = here.scripts(in_its_slice=BUSY + faults % 2, in_another=BUSY + faults % 1)
    ran = run(here, python, env, *scripts, "--device", "gpu", "--gpus", "0:1")
    assert ran.verdicts == {"in_its_slice": "error host", "in_another": "pass"}
    assert f"card={slices['uuid11']}" in here.log(ran.of("in_another"))


def test_docker_asks_for_the_card_and_names_a_missing_toolkit(here, host, engine):
    if shutil.which("nvidia-container-runtime-hook"):
        pytest.skip("This host has the toolkit.")
    flags = ["--tf", KERAS_2, "--device", "cpu", "--backend", "docker", "--json"]
    image = here.tfmatrix("build", "fit_hang", *flags).json["environments"][0]["location"]
    ran = here.run("gemm_launch", "--image", image, "--device", "gpu", tf=None, backend="docker", env=host(TURING))
    assert verdict(ran.cell) == "error host"
    assert ran.cell["cause"]["id"] == "no-container-toolkit"


def test_doctor(here, host):
    env = host(HOPPER, driver="515.43") | {"DOCKER_HOST": f"unix://{here.path}/no"}
    ran = here.tfmatrix("doctor", "--json", env=env)
    findings = {each["check"]: each for each in ran.json["findings"]}
    assert {"engine", "permissions", "driver", "cards", "disk", "index", "ptrace"} <= set(findings)
    assert findings["engine"]["status"] == "warning"
    assert findings["index"]["status"] == "ok"
    assert all(each["fix"] for each in findings.values() if each["status"] != "ok")
    runnable = []
    for row in ran.json["tensorflow"]:
        if row["runs"]:
            runnable += row["tensorflow"]
    assert runnable == [f"2.{minor}" for minor in range(4, 15)]
    broken = here.tfmatrix("doctor", env={"TFMATRIX_CACHE": str(here.path / "nvml/count0/cache")})
    assert broken.code == 3
    assert "TFMATRIX_CACHE" in broken.out


CUDA_9 = [f"lib{name}.so.9.0" for name in ("cudart", "cublas", "cufft", "curand", "cusolver")] + ["libcudnn.so.7"]
LIST_LIBRARIES = """
import glob, os, sysconfig
libraries = glob.glob(sysconfig.get_paths()["purelib"] + "/tensorflow/*.so")
os.execvp("ldd", ["ldd", *libraries])
"""


@pytest.fixture
def stand_in_folder(tmp_path, library):
    """Empty libraries under CUDA 9.0's names, laid out as NVIDIA's installer lays them."""
    folder = tmp_path / "usr/local/cuda-9.0/lib64"
    (folder / "stubs").mkdir(parents=True)
    (folder / "stubs/libcublas.so.9.0.1").write_text("a stub that must not be taken")
    for name in CUDA_9:
        file = folder / f"{name}.1.4"
        subprocess.run(["cc", "-shared", "-xc", os.devnull, f"-Wl,-soname,{name}", "-o", file], check=True)
        (folder / name).symlink_to(file.name)
    return tmp_path / "usr"


@pytest.fixture
def stand_in_image(engine, stand_in_folder):
    stream = io.BytesIO()
    name = f"tfmatrix-stand-in:{uuid.uuid4().hex}"
    with tarfile.open(fileobj=stream, mode="w") as tar:
        tar.add(stand_in_folder, "usr")
    engine.api.import_image_from_data(stream.getvalue(), *name.split(":"))
    yield name
    engine.api.remove_image(name)


@pytest.mark.parametrize(
    ("source", "backend"),
    [
        pytest.param("stand_in_folder", "local", marks=pytest.mark.slow),
        pytest.param("stand_in_image", "docker", marks=pytest.mark.builds_images),
    ],
)
def test_cuda_9_comes_from_a_folder_or_an_image(here, request, source, backend):
    flags = ["--tf", "1.8", "--device", "gpu", "--cuda-from", request.getfixturevalue(source), "--backend", backend]
    ran = here.tfmatrix("shell", *flags, "--", "python", "-c", LIST_LIBRARIES)
    assert ran.code == 0, ran.err
    not_found = {line.split()[0] for line in ran.out.splitlines() if "=> not found" in line}
    assert not_found == {"libcuda.so.1"}
    assert "libcublas.so.9.0 => /" in ran.out
    if backend == "docker":
        engine = request.getfixturevalue("engine")
        top = here.tfmatrix("build", "gemm_launch", *flags, "--json").json["environments"][0]["location"]
        remove_down_to_the_base(engine, top)


@pytest.mark.slow
def test_cuda_8_comes_from_a_folder_on_python_2(here):
    names = [name.replace("9.0", "8.0").replace(".7", ".5") for name in CUDA_9]
    (here.path / "cuda").mkdir()
    for name in names:
        file = here.path / f"cuda/{name}.1.10"
        subprocess.run(["cc", "-shared", "-xc", os.devnull, f"-Wl,-soname,{name}", "-o", file], check=True)
        file.with_name(name).symlink_to(file.name)
    flags = ["--tf", "1.2", "--python", "2.7", "--device", "gpu", "--cuda-from", "./cuda", "--backend", "local"]
    lists = LIST_LIBRARIES.replace("/tensorflow/*.so", "/tensorflow/python/*.so").replace(
        '["ldd", *libraries]', '["ldd"] + libraries'
    )
    ran = here.tfmatrix("shell", *flags, "--", "python", "-c", lists)
    assert {line.split()[0] for line in ran.out.splitlines() if "=> not found" in line} == {"libcuda.so.1"}, ran.err
    assert "libcudnn.so.5 => /" in ran.out


def remove_down_to_the_base(engine, image):
    """Remove an environment's image, and each one below it that has its CUDA."""
    layers = engine.api.inspect_image(image)["RootFS"]["Layers"]
    for tag, *_ in [each["RepoTags"] for each in engine.api.images(filters={"label": "tfmatrix.cuda=9.0"})]:
        if engine.api.inspect_image(tag)["RootFS"]["Layers"][:2] == layers[:2]:
            engine.api.remove_image(tag)
