"""The check for a host with a real card. Without one it fails."""

import pytest

from support import verdict
from tfmatrix.gpu.host import describe_host
from tfmatrix.workflows.doctor import support


@pytest.fixture(scope="module")
def minors():
    """The oldest and the newest minor that the first card can run without CUDA 9.0 or PTX compilation."""
    host = describe_host()
    assert host.cards, f"This check needs an NVIDIA GPU: {host.no_gpu_because}"
    rows = [row for row in support(host) if row.card == host.cards[0].model and row.runs]
    native = [minor for row in rows if not row.remark for minor in row.tensorflow] or rows[-1].tensorflow
    usable = [minor for minor in native if minor not in ("1.8", "1.9", "1.10", "1.11", "1.12")]
    return f"{usable[0]},{usable[-1]}"


def test_the_scenarios_pass_on_the_card_and_load_the_locked_cuda(minors, here, backend):
    names = ["fit_hang", "loss_explosion", "gemm_launch", "matmul_accuracy", "input_starvation"]
    ran = here.run(*names, "--device", "cpu,gpu", tf=minors, backend=backend)
    assert {verdict(cell) for cell in ran.cells if cell["status"] != "skip"} == {"pass"}, ran.cells
    for cell in (each for each in ran.cells if each["axes"]["device"] == "gpu" and each["status"] == "pass"):
        own = [path for path in cell["cuda_libraries"] if "libcuda.so" not in path]
        assert own and all("tfmatrix" in path for path in own), cell


def test_a_script_that_avoids_the_card_does_not_pass(minors, here, backend):
    scripts = here.scripts(
        pinned="""
            import tensorflow.compat.v1 as tf
            with tf.Graph().as_default(), tf.Session() as session, tf.device("/CPU:0"):
                session.run(tf.reduce_sum(tf.random.normal((100, 100))))
        """,
        hidden="import os; os.environ['CUDA_VISIBLE_DEVICES'] = ''; import tensorflow",
    )
    ran = here.run(*scripts, "--device", "gpu", "--gpus", describe_host().cards[0].index, tf=minors, backend=backend)
    assert {verdict(cell) for cell in ran.cells} == {"error gpu-unused"}, ran.cells
