"""What needs PyTorch, whose wheels take gigabytes, and the pack that checks a GPU host."""

import gpu_pack
import stand_in_driver
from support import HOPPER, NO_NETWORK
from test_comparing import assert_backends_are_compared


def test_one_script_is_compared_over_three_backends(here):
    assert_backends_are_compared(here, "jax", "torch")


def test_the_pack_on_pytorchs_cuda_build(here, host):
    """The stand-in computes nothing, so the comparison with the CPU must fail on it."""
    needs = "filelock fsspec jinja2 networkx setuptools sympy typing-extensions"
    python = gpu_pack.python_with(here.path / "python", "--no-deps torch", needs)
    cuda = stand_in_driver.build(here.path / "cuda", 13, list(here.path.glob("python/lib/*/*/torch/lib/lib*.so")))
    variables = host(HOPPER) | NO_NETWORK
    variables["LD_LIBRARY_PATH"] = f"{cuda}:{variables['LD_LIBRARY_PATH']}"
    status, record, held = gpu_pack.check_with(python, here.path, variables)
    assert (status, len(held)) == (1, 9), record
    assert [name for name, holds in held.items() if not holds] == ["The card agrees with the CPU (torch)"], record
    assert "Card: H100\n- Driver: 550.54" in record


def test_the_pack_fails_a_jax_that_has_no_cuda(here, host):
    python = gpu_pack.python_with(here.path / "python", "jax scipy")
    status, record, held = gpu_pack.check_with(python, here.path, host(HOPPER) | NO_NETWORK)
    assert (status, held["Card locks"], held["Training on the card passes (jax)"]) == (1, True, False), record
    assert "It saw no GPU" in record
