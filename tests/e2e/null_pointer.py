"""A program with a bug: its kernel writes through a null pointer. It needs only the GPU's driver."""

import ctypes
import sys

KERNEL = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry fill(.param .u64 target) {
  .reg .u64 address;
  ld.param.u64 address, [target];
  st.global.u32 [address], 1;
  ret;
}
"""

cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel, nowhere = (ctypes.c_void_p() for _ in range(4))
arguments = (ctypes.c_void_p * 1)(ctypes.addressof(nowhere))
setup = [
    cuda.cuInit(0),
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0),
    cuda.cuCtxSetCurrent(context),
    cuda.cuModuleLoadData(ctypes.byref(module), KERNEL),
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"fill"),
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None),
]
sys.exit(f"the setup failed: {setup}" if any(setup) else f"CUDA error {cuda.cuCtxSynchronize()}")
