"""Loads every CUDA library that the installed TensorFlow wheel asks for, with no card and no driver. Prints JSON.

Linked libraries are read with ldd. The others are opened by calling TensorFlow's own loader, so no name is assumed.
"""

import ctypes
import glob
import importlib.util
import json
import mmap
import os
import re
import shutil
import subprocess

LOADER = re.compile(rb"_ZN\w{4,40}9DsoLoader\d+Get(Cu\w+?|Nccl|Nvrtc)DsoHandleEv")
site = os.path.dirname(os.path.dirname(importlib.util.find_spec("tensorflow").origin))
patterns = ["libtensorflow_framework.so*", "libtensorflow_cc.so*", "python/_pywrap_tensorflow_internal.so"]
binaries = [path for pattern in patterns for path in glob.glob(os.path.join(site, "tensorflow*", pattern))]

asked, missing = set(), set()
for line in subprocess.check_output(["ldd", *binaries]).decode().splitlines():
    name = line.split()[0]
    if name.startswith(("libcu", "libnccl")) and name != "libcuda.so.1":
        asked.add(name.partition(".")[0])
        missing.add(name) if "not found" in line else ctypes.CDLL(name)

if not asked:
    import tensorflow  # noqa: F401

    for binary in binaries:
        with open(binary, "rb") as stream:
            found = {match.group(0): match.group(1) for match in LOADER.finditer(mmap.mmap(stream.fileno(), 0, prot=1))}
        for symbol, part in found.items():
            loader = getattr(ctypes.CDLL(binary), symbol.decode(), None)
            if loader and part != b"CudaDriver":
                loader(ctypes.create_string_buffer(256))  # the buffer receives the C++ result
                asked.add("libcudart" if part == b"CudaRuntime" else "lib" + part.decode().lower())

with open("/proc/self/maps") as maps:
    loaded = sorted({line.split(None, 5)[-1].strip() for line in maps if re.search(r"/lib(cu|nccl|nvrtc)", line)})
missing |= {name for name in asked if not any("/%s.so" % name.lower() in path.lower() for path in loaded)}


def version(library, function, by_pointer):
    path, number = next(path for path in loaded if "/%s.so" % library in path), ctypes.c_int()
    result = getattr(ctypes.CDLL(path), function)(ctypes.byref(number))
    return number.value if by_pointer else result


tools = os.environ["XLA_FLAGS"].partition("=")[2]
report = {
    "asked": sorted(asked),
    "missing": sorted(missing),
    "loaded": loaded,
    "cudnn": version("libcudnn", "cudnnGetVersion", False),
    "cudart": version("libcudart", "cudaRuntimeGetVersion", True),
    "ptxas": bool(shutil.which("ptxas")) and subprocess.check_output(["ptxas", "--version"]).decode(),
    "libdevice": os.path.exists(os.path.join(tools, "nvvm/libdevice/libdevice.10.bc")),
}
print(json.dumps(report))
