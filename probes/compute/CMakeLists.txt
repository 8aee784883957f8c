pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)

# The part of each check that needs no device.
sanity_library(sanity_compute gemm.cpp marking.cpp mesh.cpp word_errors.cpp ../cuda/placement.cpp ../cuda/slot.cpp)
target_link_libraries(sanity_compute PUBLIC sanity_worker PRIVATE PkgConfig::hwloc)

sanity_program(worker-cpu ${SANITY_LIBEXEC} ../programs/worker_cpu.cpp gemm_cpu.cpp)
target_link_libraries(worker-cpu PRIVATE sanity_compute sanity_cpu PkgConfig::openblas)

if(SANITY_GPU_CHECKS)
  sanity_library(sanity_cuda ../cuda/errors.cpp ../cuda/gpu.cpp ../cuda/links.cpp ../cuda/matmul.cpp
                 ../cuda/selection.cpp)
  target_link_libraries(sanity_cuda PUBLIC sanity_kernels sanity_nvml CUDA::cublasLt)

  sanity_library(sanity_gpu_checks gemm_cuda.cpp launch.cpp memory.cpp nvlink.cpp pcie.cpp sdc.cpp)
  target_link_libraries(sanity_gpu_checks PUBLIC sanity_compute sanity_cuda)

  sanity_program(worker-cuda ${SANITY_LIBEXEC} ../programs/worker_cuda.cpp)
  target_link_libraries(worker-cuda PRIVATE sanity_gpu_checks)
endif()
