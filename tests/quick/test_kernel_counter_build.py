"""The kernel counter is shipped as a binary, so it could fall behind its source."""

import ctypes
import hashlib

from support import ROOT
from tfmatrix.util.resources import PROBE


def test_the_built_counter_is_that_of_its_source():
    built = ctypes.CDLL(str(PROBE / "native/libkernel_counter.so"))
    recorded = (ctypes.c_char * 64).in_dll(built, "tfmatrix_source_sha256").raw.decode()
    source = (ROOT / "native/kernel_counter.c").read_bytes()
    assert recorded == hashlib.sha256(source).hexdigest(), "Build it again with `nox -s kernel_counter`."
