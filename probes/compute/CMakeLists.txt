# The part of each check that is the same on every device.
sanity_library(sanity_compute gemm.cpp)
target_link_libraries(sanity_compute PUBLIC sanity_worker)

sanity_program(worker-cpu ${SANITY_LIBEXEC} ../programs/worker_cpu.cpp gemm_cpu.cpp)
target_link_libraries(worker-cpu PRIVATE sanity_compute sanity_cpu PkgConfig::openblas)

if(SANITY_GPU_CHECKS)
  sanity_library(sanity_cuda ../cuda/errors.cpp ../cuda/gpu.cpp ../cuda/matmul.cpp ../cuda/selection.cpp)
  target_link_libraries(sanity_cuda PUBLIC sanity_kernels sanity_nvml CUDA::cublasLt)

  sanity_program(worker-cuda ${SANITY_LIBEXEC} ../programs/worker_cuda.cpp gemm_cuda.cpp)
  target_link_libraries(worker-cuda PRIVATE sanity_compute sanity_cuda)
endif()
