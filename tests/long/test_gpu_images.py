"""The GPU environments build and their libraries load. None of this needs a card."""

import json
import shutil

import pytest

from support import NEWEST, SAMPLES, tfmatrix
from tfmatrix.util import versions


@pytest.fixture
def libraries(tmp_path, request):
    """Builds an environment, and reports what loads in it. The cache and the images are removed afterwards."""
    env, images = {"TFMATRIX_CACHE": str(tmp_path / "cache")}, []

    def load(backend, *axes):
        flags = ["--device", "gpu", "--backend", backend, *axes]
        (built,) = tfmatrix("build", SAMPLES / "small_fit.py", "--json", *flags, cwd=tmp_path, env=env).json[
            "environments"
        ]
        assert built["status"] == "ready", built
        images.extend([built["location"]] if backend == "docker" else [])
        ran = tfmatrix("shell", *flags, "--", "python", "cuda_libraries.py", cwd=SAMPLES, env=env)
        assert ran.code == 0, ran.err
        found = json.loads(ran.out.splitlines()[-1])
        print(built["axes"], found)
        assert found["missing"] == []
        assert {"libcudart", "libcublas", "libcudnn"} <= set(found["asked"])
        assert found["libdevice"]
        return built["axes"], found

    yield load
    shutil.rmtree(tmp_path / "cache")
    for name in images:
        api = request.getfixturevalue("engine").api
        chain = [tag for layer in api.history(name) for tag in layer["Tags"] or ()]
        own = 1 + max((n for n, tag in enumerate(chain) if tag.startswith("tfmatrix-cuda:")), default=0)
        for tag in chain[:own]:
            api.remove_image(tag)


def assert_named(axes, found):
    major, minor = versions.parse(axes["cudnn"]).release[:2]
    assert found["cudnn"] // 100 == major * (100 if major >= 9 else 10) + minor
    cuda = versions.parse(axes["cuda"])
    if found["cudart"]:  # before CUDA 11.1 this call needs a driver, and the file's name is the evidence
        assert found["cudart"] == cuda.major * 1000 + cuda.minor * 10
    else:
        assert any(f"libcudart.so.{axes['cuda']}" in path for path in found["loaded"])
    assert found["ptxas"] or cuda.major < 11


@pytest.mark.parametrize("tf", ["1.13", "1.14", "2.1", "2.4", "2.10", "2.13", "2.15", "2.18", NEWEST])
def test_the_default_gpu_image_loads_every_library(engine, libraries, tf):
    assert_named(*libraries("docker", "--tf", tf))


def test_one_tensorflow_loads_the_cuda_and_cudnn_that_the_cell_names(libraries, backend):
    for cuda, cudnn in ("12.5", "9.3"), ("12.8", "9.8"):
        axes, found = libraries(backend, "--tf", "2.18", "--cuda", cuda, "--cudnn", cudnn)
        assert (axes["cuda"], axes["cudnn"]) == (cuda, cudnn)
        assert_named(axes, found)
