"""Negotiating a lock's packages with the real uv, around a tiny TensorFlow and an index on loopback."""

import datetime
import os
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from servers import PackageIndex, make_wheel
from tfmatrix.model.cell_error import CellError
from tfmatrix.model.plan import EnvironmentSpec
from tfmatrix.resolve import cuda
from tfmatrix.resolve.negotiation import negotiate
from tfmatrix.resolve.resolver import Resolver
from tfmatrix.resolve.unresolved import PinRefused
from tfmatrix.runtime.context import Context
from tfmatrix.sources.downloads import Downloads
from tfmatrix.sources.http import Unreachable
from tfmatrix.sources.index import Index

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
DATE = datetime.date(2024, 1, 1)
AFTER_THE_DATE = "2025-01-01"


@pytest.fixture(scope="module")
def server():
    with PackageIndex() as server:
        server.publish("1.0", name="numpy")
        server.publish("1.1", name="numpy")
        server.publish("1.2", name="numpy", day=AFTER_THE_DATE)
        server.publish("2.0", name="numpy")
        server.publish("2.15.0", name="keras")
        server.publish("3.0", name="keras-nightly")
        server.publish("2.15.0", name="tf-keras")
        server.publish("2.16.0", name="tf-keras")
        server.publish("1.0", name="hub", requires=["tf-keras", "keras-nightly", "tensorflow"])
        server.publish("1.0")
        server.publish("1.1")
        server.publish("2.0", requires=["newcomer"], day=AFTER_THE_DATE)
        server.publish("1.0", name="newcomer", day=AFTER_THE_DATE)
        yield server


@pytest.fixture
def resolve(server, tmp_path, monkeypatch):
    """Resolves TensorFlow 2.15.0, which asks for numpy below 2 and for keras, with these fields of a spec."""
    for name in list(os.environ):
        if name.endswith("EXTRA_INDEX_URL"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
    filename, content = make_wheel("tensorflow-cpu", "2.15.0", requires=["numpy<2", "keras"])
    wheel = tmp_path / filename
    wheel.write_bytes(content)

    def with_fields(**fields):
        downloads = Downloads(Index(Context(tmp_path / "cache")))
        resolver = Resolver(downloads, Path(sys.executable), PYTHON)
        spec = EnvironmentSpec("2.15.0", "tensorflow-cpu", (PYTHON,), **fields)
        return negotiate(resolver, spec, wheel, DATE)

    return with_fields


def versions_in(resolution):
    return {package.name: package.version for package in resolution.packages}


def test_an_exact_with_overrides_what_tensorflow_asks_for(resolve):
    resolution = resolve(forced=("numpy==2.0",))
    assert versions_in(resolution)["numpy"] == "2.0"
    assert resolution.notes == ["TensorFlow 2.15.0 asks for numpy<2; 2.0 overrides that."]


def test_a_package_from_after_the_date_brings_its_own_dependencies_and_moves_nothing_else(resolve):
    locked = versions_in(resolve(forced=("labkit==2.0",)))
    assert locked["newcomer"] == "1.0"
    assert locked["numpy"] == "1.1"


def test_only_the_pin_that_cannot_hold_is_loosened(resolve):
    resolution = resolve(loose=("labkit==1.0", "numpy==2.0", "unknown==1"))
    assert versions_in(resolution)["labkit"] == "1.0"
    assert resolution.notes == [
        f"unknown==1 is left out: the index has nothing of it for Python {PYTHON}.",
        "numpy==2.0 cannot hold in this environment, so 1.1 is used.",
    ]


def test_a_strict_pin_is_never_loosened(resolve):
    with pytest.raises(PinRefused, match=r"labkit==9 cannot hold with TensorFlow 2\.15\.0"):
        resolve(loose=("labkit==9",), strict=True)


def test_what_a_dependency_brings_in_is_made_to_suit_tensorflow(resolve):
    locked = versions_in(resolve(loose=("hub",)))
    assert locked["tf-keras"] == "2.15.0"
    assert "keras-nightly" not in locked
    assert "tensorflow" not in locked


def test_a_constraint_holds_for_an_indirect_dependency_and_installs_nothing(resolve):
    assert versions_in(resolve())["numpy"] == "1.1"
    locked = versions_in(resolve(constraints=("numpy<1.1", "labkit==1.0", "keras<1; python_version < '3'")))
    assert locked["numpy"] == "1.0"
    assert "labkit" not in locked


def test_a_constraint_that_cannot_hold_gives_way_as_a_pin_does(resolve):
    assert resolve(constraints=("numpy==2.0",)).notes == ["numpy==2.0 cannot hold in this environment, so 1.1 is used."]
    with pytest.raises(PinRefused, match=r"numpy==2\.0 cannot hold"):
        resolve(constraints=("numpy==2.0",), strict=True)


def test_a_with_overrides_a_constraint(resolve):
    assert versions_in(resolve(forced=("numpy==1.1",), constraints=("numpy<1.1",)))["numpy"] == "1.1"


def test_uv_does_without_an_extra_index_that_is_down(resolve, index):
    index.is_down = True
    assert versions_in(resolve(loose=("labkit==1.0",)))["labkit"] == "1.0"


@pytest.mark.parametrize("line", ["labkit==9", "private"])
def test_no_requirement_gives_way_while_an_extra_index_is_down(resolve, index, line):
    index.is_down = True
    with pytest.raises(Unreachable, match="answered 503"):
        resolve(loose=(line,))


def test_cuda_12_takes_its_toolkit_from_the_spec_and_other_libraries_from_the_wheel():
    spec = EnvironmentSpec("2.18.0", cuda="12.8", cudnn="9.7")
    lines = ["nvidia-cublas-cu12==12.5.3", "nvidia-cudnn-cu12==9.3.0", "nvidia-nccl-cu12==2.21.5", "numpy"]
    toolkit, *others = cuda.wheel_requirements(spec, [Requirement(line) for line in lines])
    assert toolkit.endswith("==12.8.*")
    assert others == ["nvidia-cudnn-cu12==9.7.*", "nvidia-nccl-cu12==2.21.5"]


def test_a_wheel_for_another_cuda_major_is_refused():
    spec = EnvironmentSpec("2.30.0", cuda="12.8", cudnn="9.7")
    with pytest.raises(CellError, match="not of CUDA 12"):
        cuda.wheel_requirements(spec, [Requirement("nvidia-cublas-cu13")])


def test_a_lock_names_the_cuda_that_it_really_holds():
    spec = EnvironmentSpec("2.10.1", cuda="11.2", cudnn="8")
    found = cuda.locked_versions(spec, {"cudatoolkit": "11.2.2", "cudnn": "8.1.0.77"})
    assert found == cuda.CudaVersions(cuda="11.2", cudnn="8.1")
