"""The table of backends, the choice among them, and the parts of each that need no download and no engine."""

import contextlib
import dataclasses
import os
import signal
import subprocess
import sys

import pytest

from tfmatrix.backends import bytecode, install, table, verify
from tfmatrix.backends.base import Check, Environment, Launch, layered
from tfmatrix.backends.borrowed_cuda import borrow, note_stand_in, open_any_images
from tfmatrix.backends.choice import Backends
from tfmatrix.backends.containers.chain import Base, Chain
from tfmatrix.backends.local import LocalBackend
from tfmatrix.gpu import driver
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.lock import Archive, Lock
from tfmatrix.model.matrix import Options
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.runtime import usage
from tfmatrix.runtime.context import Context
from tfmatrix.sources.conda import Conda
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.index import Index
from tfmatrix.util.errors import UserError

BUILT = EnvironmentSpec(tensorflow="2.15.1")
IMAGE = EnvironmentSpec(image="some:image")
INTERPRETER = EnvironmentSpec(interpreter=sys.executable)
LOCK = Lock("2.15.1", "tensorflow", "3.11", "2024-03-08", (), ())
CUDA_9 = [f"lib{name}.so.9.0" for name in ("cudart", "cublas", "cufft", "curand", "cusolver")] + ["libcudnn.so.7"]


@pytest.fixture
def events():
    return []


@pytest.fixture
def conda(tmp_path, events, monkeypatch):
    """What a backend is made from, on a host where no Docker engine answers."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    return Conda(Downloads(Index(Context(tmp_path / "cache", events.append))))


@pytest.mark.parametrize("name", table.BACKENDS)
def test_each_line_of_the_table_leads_to_a_whole_backend(name):
    backend = table.load(name)
    assert backend.name == name
    assert not backend.__abstractmethods__


@pytest.mark.parametrize("name", table.with_images())
def test_each_image_prefix_is_locked_as_an_images_is(name):
    assert usage.is_image(table.BACKENDS[name].image_prefix + "tfmatrix:1")


def test_reading_the_table_imports_no_backend():
    code = "import sys, tfmatrix.backends.table; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if name.startswith("tfmatrix.backends.")] == ["tfmatrix.backends.table"]


def test_auto_falls_back_to_the_local_backend_and_says_so(conda, events):
    backends = Backends(conda, Options(), [BUILT])
    assert backends.of(BUILT).name == "local"
    assert events[0].text.endswith("Using the local backend, which is no sandbox.")


def test_an_interpreter_alone_looks_for_no_container(conda, events):
    backends = Backends(conda, Options(), [INTERPRETER])
    assert backends.of(INTERPRETER).name == "local"
    assert events == []


@pytest.mark.parametrize(
    ("backend", "spec", "untrusted", "ending"),
    [
        ("local", IMAGE, False, "--image needs Docker, Podman or Apptainer. Leave out --backend local."),
        ("docker", INTERPRETER, False, "--interpreter runs on the host, not in Docker. Leave out --backend docker."),
        ("auto", IMAGE, False, "Start Docker."),
        ("docker", BUILT, False, "Start Docker, or use --backend local."),
        ("podman", BUILT, False, "Set it to the path of Podman, or use --backend local."),
        ("auto", INTERPRETER, True, "If you trust it, use --backend local."),
        ("auto", BUILT, True, "so it runs in a container. Start Docker, or if you trust it, use --backend local."),
        ("docker", BUILT, True, "so it runs in a container. Start Docker, or if you trust it, use --backend local."),
    ],
)
def test_a_backend_that_cannot_serve_is_refused(conda, backend, spec, untrusted, ending):
    with pytest.raises(UserError) as refusal:
        Backends(conda, Options(backend=backend), [spec], untrusted)
    assert str(refusal.value).endswith(ending)


def test_a_cluster_falls_back_to_the_local_backend_but_not_for_a_strangers_code(conda, events):
    assert Backends(conda, Options(), [BUILT], for_nodes=True).default.name == "local"
    assert "APPTAINER" in events[0].text
    with pytest.raises(UserError, match="if you trust it, use --backend local"):
        Backends(conda, Options(), [BUILT], untrusted=True, for_nodes=True)
    assert Backends(conda, Options(backend="local"), [BUILT], untrusted=True).default.name == "local"


def test_the_local_backend_refuses_a_mount_that_it_cannot_make(conda, tmp_path):
    options = Options(backend="local", data=(f"{tmp_path}:{tmp_path}/absent",))
    with pytest.raises(UserError, match="cannot make the folder"):
        Backends(conda, options, [BUILT])


def test_the_upper_layer_wins_and_keeps_the_lower_ones_paths_and_flags():
    lower = {"PATH": "/lower", "XLA_FLAGS": "--lower", "PYTHONPATH": "", "SEED": "1"}
    upper = {"PATH": "/upper", "XLA_FLAGS": "--upper", "PYTHONPATH": "/only", "SEED": "2"}
    expected = {"PATH": "/upper:/lower", "XLA_FLAGS": "--lower --upper", "PYTHONPATH": "/only", "SEED": "2"}
    assert layered(lower, upper) == expected


def test_cuda_is_found_in_nvidias_wheels():
    names = ["numpy", "nvidia-cuda-runtime-cu12", "nvidia_cuda_nvcc_cu12"]
    wheels = tuple(Archive(name, "1", "", "", "") for name in names)
    variables = install.variables(dataclasses.replace(LOCK, cuda="12.2", packages=wheels), "/my env", "/unused")
    nvidia = "/my env/lib/python3.11/site-packages/nvidia"
    assert variables["PATH"] == f"/my env/bin:{nvidia}/cuda_nvcc/bin"
    assert variables["LD_LIBRARY_PATH"] == f"{nvidia}/cuda_runtime/lib"
    assert variables["XLA_FLAGS"] == f'--xla_gpu_cuda_data_dir="{nvidia}/cuda_nvcc"'


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (Check("3.11", "2.15.1", ()), "but holds none"),
        (Check("3.11", "2.15.1", ("tensorflow-2.15.1", "tf_nightly-2.16.0")), "tensorflow-2.15.1 and tf_nightly"),
        (Check("3.11", "2.14.0", ("tensorflow-2.15.1",)), "imports is 2.14.0"),
        (Check("3.10", "", ("tensorflow-2.15.1",), error="ImportError"), "Python that starts is 3.10"),
    ],
)
def test_an_environment_must_hold_what_its_lock_names(check, words):
    with pytest.raises(CellError, match=words):
        verify.require_named_tensorflow(LOCK, check)


def test_bytecode_is_shared_only_where_the_source_is_the_same_file(conda, tmp_path):
    donor = tmp_path / "donor"
    taker = tmp_path / "taker"
    (donor / "lib/__pycache__").mkdir(parents=True)
    (taker / "lib").mkdir(parents=True)
    for module in ("linked", "copied"):
        (donor / f"lib/{module}.py").touch()
        (donor / f"lib/__pycache__/{module}.cpython-311.pyc").touch()
    os.link(donor / "lib/linked.py", taker / "lib/linked.py")
    (taker / "lib/copied.py").touch()
    bytecode.offer(conda.context, LOCK, donor)
    bytecode.take(conda.context, LOCK, taker)
    assert os.listdir(taker / "lib/__pycache__") == ["linked.cpython-311.pyc"]


@pytest.mark.parametrize(
    ("changed", "new_images"), [("keras", 1), ("numpy", 2), ("tensorflow", 3), ("nvidia-cudnn-cu12", 4)]
)
def test_environments_share_the_images_below_the_wheel_that_differs(conda, changed, new_images):
    megabytes = {"keras": 1, "numpy": 18, "nvidia-cudnn-cu12": 600, "tensorflow": 500}

    def links(other):
        wheels = [
            Archive(name, "2" if name == other else "1", "", "", "", size * 2**20) for name, size in megabytes.items()
        ]
        lock = dataclasses.replace(LOCK, packages=tuple(wheels))
        return Chain(conda, lock, Base("base:1", "id", ("git",)), open_any_images).links()

    first = links(None)
    assert [link.parent for link in first] == ["base:1", *(link.name for link in first[:-1])]
    assert all(f"FROM {link.parent}\n" in link.dockerfile for link in first)
    assert len({link.name for link in links(changed)} - {link.name for link in first}) == new_images


@pytest.fixture
def cuda_9(tmp_path):
    """A lock that borrows from a folder of empty files, which have the names of CUDA 9.0's libraries."""
    folder = tmp_path / "cuda"
    (folder / "stubs").mkdir(parents=True)
    (folder / "stubs/libcublas.so.9.0.1").touch()
    for name in CUDA_9:
        (folder / f"{name}.1.4").touch()
        (folder / name).symlink_to(f"{name}.1.4")
    return dataclasses.replace(LOCK, cuda="9.0", cudnn="7.1", cuda_from=str(folder))


def test_borrowing_takes_the_libraries_but_no_stub(conda, cuda_9):
    libraries = borrow(conda.context, cuda_9, open_any_images) / "lib"
    assert os.readlink(libraries / "libcudnn.so.7") == "libcudnn.so.7.1.4"
    assert not (libraries / "libcublas.so.9.0.1").exists()


def test_a_source_of_cuda_9_that_lacks_a_library_is_named(conda, cuda_9, tmp_path):
    with pytest.raises(CellError, match=r"lacks libcudnn.so.7.4\."):
        borrow(conda.context, dataclasses.replace(cuda_9, cudnn="7.4"), open_any_images)
    (tmp_path / "cuda/libcufft.so.9.0").unlink()
    with pytest.raises(CellError, match=r"lacks libcufft.so.9.0. .*--cuda-from"):
        borrow(conda.context, cuda_9, open_any_images)


def test_imported_libraries_stand_in_for_an_image_that_cannot_be_had(conda, cuda_9):
    prefix = borrow(conda.context, cuda_9, open_any_images)
    from_an_image = dataclasses.replace(cuda_9, cuda_from="some:image")
    note_stand_in(conda.context.cache.root, from_an_image, prefix)
    assert borrow(conda.context, from_an_image, open_any_images) == prefix


def test_borrowing_from_an_image_needs_an_engine(conda, cuda_9):
    with pytest.raises(CellError, match=r"come from some:image\. No Docker engine answers"):
        borrow(conda.context, dataclasses.replace(cuda_9, cuda_from="some:image"), open_any_images)


def start(conda, script, gpu=None):
    environment = Environment("", sys.executable, {"LD_LIBRARY_PATH": "/locked/cuda"}, Check())
    launch = Launch(["/bin/sh", "-c", script], conda.context.cache.scratch(), "/", gpu=gpu)
    return contextlib.closing(LocalBackend(conda, Options()).start(environment, launch))


def output_of(conda, script, gpu=None):
    with start(conda, script, gpu) as process:
        return b"".join(process.output()).decode().strip()


def test_a_local_cell_reports_a_signal_as_a_shell_does(conda):
    with start(conda, "kill -TERM $$") as process:
        assert process.wait(60) == 128 + signal.SIGTERM
        assert not process.out_of_memory()


def test_closing_a_local_cell_ends_what_it_started(conda):
    with start(conda, "/bin/sleep 600 & echo $!; wait") as process:
        output = process.output()
        child = int(next(output))
        assert child in process.host_pids()
        assert process.inspect(["echo", "beside"]) == "beside\n"
    assert not os.path.exists(f"/proc/{child}")


def test_a_local_cell_gets_the_drivers_folder_and_devices(here, conda, monkeypatch):
    asked = here.path / "asked"
    here.write("bin/nvidia-modprobe", f'#!/bin/sh\necho "$* $(readlink /proc/self/ns/mnt)" > {asked}')
    (here.path / "bin/nvidia-modprobe").chmod(0o755)
    here.write("cuda/stubs/libcuda.so.1", "")
    here.write("driver/libcuda.so.1", "")
    monkeypatch.setenv("PATH", f"{here.path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{here.path}/cuda/stubs:{here.path}/other:{here.path}/driver")
    monkeypatch.setattr(driver, "UNIFIED_MEMORY", here.path / "no-such-device")

    assert output_of(conda, "echo $LD_LIBRARY_PATH") == "/locked/cuda"
    assert not asked.exists()

    assert output_of(conda, "echo $LD_LIBRARY_PATH", gpu="GPU-1") == f"/locked/cuda:{here.path}/driver"
    outside_any_cell = os.readlink("/proc/self/ns/mnt")
    assert asked.read_text() == f"--unified-memory --create-nvidia-device-file=0 {outside_any_cell}\n"
