# /// script
# [tool.tfmatrix]
# params = { dtype = ["float32"], control = [] }
# choices = { dtype = ["float32", "float16"], control = ["off", "on"] }
# ignore = ["slow"]
# ///
"""Plain and batched matrix products must agree with NumPy's in float64.

One has more than 65,536 batches, past which CUDA 10.0's cuBLAS returned wrong values. With --control=on that product
loses its batches from 65,535 on, inside the graph.
"""

import argparse
import sys

import numpy as np
import tensorflow as tf

TYPE_CHECKING = False  # Python 2.7 has no `typing`.
if TYPE_CHECKING:
    from typing import Any  # noqa: F401

try:
    import tfmatrix_probe as probe
except ImportError:  # running alone
    probe = None  # type: ignore[assignment]

MANY_BATCHES = 70000
SHAPES = [
    ((128, 256), (256, 96)),
    ((33, 17), (17, 129)),
    ((16, 32, 64), (16, 64, 24)),
    ((MANY_BATCHES, 2, 4), (MANY_BATCHES, 4, 2)),
]


def multiply(a, b, corrupt):
    # type: (Any, Any, bool) -> Any
    v1 = getattr(tf.compat, "v1", tf)
    with tf.Graph().as_default(), v1.Session() as session:
        left, right = v1.placeholder(a.dtype, a.shape), v1.placeholder(b.dtype, b.shape)
        product = tf.matmul(left, right)
        if corrupt and len(a) == MANY_BATCHES:
            product = tf.concat([product[:65535], tf.zeros_like(product[65535:])], axis=0)
        return session.run(product, {left: a, right: b})


def bound(a, b):
    # type: (Any, Any) -> Any
    """Rounding errors of a sum of k terms grow like the root of k. This is four times that, over the terms' sizes."""
    kind = np.finfo(a.dtype)
    sizes = np.matmul(np.abs(a).astype("float64"), np.abs(b).astype("float64"))
    return 2 * np.sqrt(a.shape[-1]) * float(kind.eps) * sizes + a.shape[-1] * float(kind.tiny)


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", choices=["float32", "float16"], default="float32")
    parser.add_argument("--control", choices=["off", "on"], default="off")
    arguments = parser.parse_args()
    experimental = getattr(getattr(tf, "config", None), "experimental", None)
    if experimental and hasattr(experimental, "enable_tensor_float_32_execution"):
        experimental.enable_tensor_float_32_execution(False)  # TF32 keeps 10 bits of float32's 23, by design

    random, wrong = np.random.RandomState(0), []
    for shapes in SHAPES:
        a, b = (random.randn(*shape).astype(arguments.dtype) for shape in shapes)
        name = "The product of %s and %s" % shapes
        actual = multiply(a, b, arguments.control == "on")
        expected, allowed = np.matmul(a.astype("float64"), b.astype("float64")), bound(a, b)
        share = (np.abs(actual - expected) / allowed).max()
        print("%s: its worst error is %.2g of the bound." % (name, share))
        if probe:
            probe.array(name, actual, expected, allowed)
        if not share <= 1:
            wrong.append(name)
    if wrong:
        sys.exit("%s is wrong." % wrong[0])


if __name__ == "__main__":
    main()
