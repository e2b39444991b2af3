"""Builds the stand-in for NVIDIA's driver, which counts kernels and runs none."""

import re
import subprocess

from support import SAMPLES

LIBRARIES = {
    9: "cudart.so.9.0 cublas.so.9.0 cufft.so.9.0 curand.so.9.0 cusolver.so.9.0 cudnn.so.7",
    12: "cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 curand.so.10 cusolver.so.11 cusparse.so.12 cudnn.so.9 "
    "nvrtc.so.12 nvidia-ml.so.1",
    13: "cudart.so.13 cublas.so.13 cublasLt.so.13 cufft.so.12 curand.so.10 cusolver.so.12 cusparse.so.12 cudnn.so.9 "
    "nvrtc.so.13 cupti.so.13 cufile.so.0 cusparseLt.so.0 nccl.so.2 nvshmem_host.so.3 nvJitLink.so.13",
}
SYMBOL = re.compile(
    rb"\0((?:__cuda|cu(?:[A-Z]|da[A-Z]|blas|dnn|fft|rand|solver|sparse|pti)|nvml|nvrtc|nccl|nvshmem)\w+)(?=\0)"
)
REPORT = re.compile(r"\[fake cuda\] starts=(?P<starts>\d) contexts=\d kernels=(?P<kernels>\d+) card=(?P<card>\S+)")


def build(folder, cuda=12, for_libraries=()):
    """With `for_libraries`, it stands in for the rest of CUDA too: each function that they name returns success."""
    folder.mkdir(exist_ok=True)
    driver, others = folder / "driver.o", folder / "others.s"
    flags = ["-DMAJOR=7", "-DSHIFT=0"] if cuda == 9 else ["-DMAJOR=9", "-DSHIFT=32"]
    subprocess.run(["cc", "-w", "-fPIC", *flags, "-c", SAMPLES / "stand_in_cuda.c", "-o", driver], check=True)
    defined = subprocess.check_output(["nm", "--defined-only", "-j", driver], text=True).split()
    named = {name.decode() for library in for_libraries for name in SYMBOL.findall(library.read_bytes())}
    labels = "".join(f".globl {name}\n.type {name},@function\n{name}:\n" for name in sorted(named - set(defined)))
    others.write_text(f'.text\n{labels}xor %eax,%eax\nret\n.section .note.GNU-stack,"",@progbits\n')
    subprocess.run(["cc", "-shared", "-Wl,-Bsymbolic", "-o", folder / "libcuda.so.1", driver, others], check=True)
    for name in LIBRARIES[cuda].split() if for_libraries else ():
        (folder / f"lib{name}").symlink_to("libcuda.so.1")
    return folder


def reports(log):
    """What the driver said as each process ended."""
    return [match.groupdict() for match in REPORT.finditer(log)]
