"""Launches one thread that waits for a flag which nothing sets, and then waits for that thread."""

import ctypes
import sys

KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.global .u32 flag = 0;
.visible .entry endless()
{
    .reg .u32 %seen;
    .reg .pred %unset;
again:
    ld.volatile.global.u32 %seen, [flag];
    setp.eq.u32 %unset, %seen, 0;
    @%unset bra again;
    ret;
}
"""
driver = ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    status = getattr(driver, name)(*arguments)
    if status:
        sys.exit(f"{name} gave the error {status}.")


context, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
call("cuModuleLoadData", ctypes.byref(module), KERNEL)
call("cuModuleGetFunction", ctypes.byref(function), module, b"endless")
grid = block = (1, 1, 1)
call("cuLaunchKernel", function, *grid, *block, 0, None, None, None)
call("cuCtxSynchronize")
