# /// script
# [tool.tfmatrix]
# params = { control = [] }
# choices = { control = ["off", "on"] }
# ignore = ["slow"]
# ///
"""The first matrix product of the process, 30x20 by 20x3000, must return the right values. Its wait is recorded.

That product loads cuBLAS, and is where a card that is too new for its CUDA goes silent or fails to launch.
With --control=on one element of the product is corrupted inside the graph.
"""

import argparse
import sys
import time

import numpy as np
import tensorflow as tf

try:
    import tfmatrix_probe as probe
except ImportError:  # running alone
    probe = None  # type: ignore[assignment]

TF32_EPSILON = 2.0**-10
"""Recent cards round float32 inputs to TF32 by default. This scenario is about the launch, so it allows for that."""


def main():
    # type: () -> None
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--control", choices=["off", "on"], default="off")
    corrupt = parser.parse_args().control == "on"
    random = np.random.RandomState(0)
    a, b = random.randn(30, 20).astype("float32"), random.randn(20, 3000).astype("float32")

    v1 = getattr(tf.compat, "v1", tf)
    with tf.Graph().as_default(), v1.Session() as session:
        left, right = v1.placeholder(tf.float32, a.shape), v1.placeholder(tf.float32, b.shape)
        product = tf.matmul(left, right)
        if corrupt:
            product += tf.scatter_nd([[7, 1234]], [1e10], [30, 3000])
        began = time.time()
        actual = session.run(product, {left: a, right: b})
        waited = time.time() - began

    print("The first product took %.3f s." % waited)
    expected, bound = a.astype("float64").dot(b), 2 * TF32_EPSILON * np.abs(a).dot(np.abs(b))
    if probe:
        probe.measure("first_matmul_seconds", waited)
        probe.array("The product", actual, expected, bound)
    if not (np.abs(actual - expected) <= bound).all():
        sys.exit("The product is wrong.")


if __name__ == "__main__":
    main()
