find_package(MPI REQUIRED COMPONENTS C)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

sanity_library(sanity_worker worker/probe.cpp worker/supervisor.cpp)
target_link_libraries(sanity_worker PUBLIC sanity_wire Threads::Threads)

sanity_library(sanity_team team/collectives.cpp team/group.cpp team/mpi_group.cpp team/ring_group.cpp team/socket.cpp)
target_link_libraries(sanity_team PUBLIC sanity_worker PRIVATE MPI::MPI_C)
target_compile_definitions(sanity_team PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# The part of each check that is the same on every device.
sanity_library(sanity_compute compute/gemm.cpp)
target_link_libraries(sanity_compute PUBLIC sanity_worker)
sanity_library(sanity_communication communication/allreduce.cpp)
target_link_libraries(sanity_communication PUBLIC sanity_team)

sanity_library(sanity_cpu cpu/processor.cpp)
target_link_libraries(sanity_cpu PUBLIC sanity_worker)

sanity_program(worker-cpu ${SANITY_LIBEXEC} programs/worker_cpu.cpp compute/gemm_cpu.cpp)
target_link_libraries(worker-cpu PRIVATE sanity_compute sanity_cpu PkgConfig::openblas)

sanity_program(collective-cpu ${SANITY_LIBEXEC} programs/collective_cpu.cpp communication/allreduce_cpu.cpp)
target_link_libraries(collective-cpu PRIVATE sanity_communication sanity_cpu)

if(SANITY_GPU_CHECKS)
  sanity_library(sanity_nvml nvml/conditions.cpp nvml/inventory.cpp nvml/library.cpp)
  target_include_directories(sanity_nvml SYSTEM PUBLIC ${NVML_INCLUDE_DIR})
  target_link_libraries(sanity_nvml PUBLIC sanity_worker ${CMAKE_DL_LIBS})

  sanity_library(sanity_cuda cuda/errors.cpp cuda/gpu.cpp cuda/selection.cpp)
  target_link_libraries(sanity_cuda PUBLIC sanity_kernels sanity_nvml)

  sanity_program(worker-cuda ${SANITY_LIBEXEC} programs/worker_cuda.cpp compute/gemm_cuda.cpp cuda/matmul.cpp)
  target_link_libraries(worker-cuda PRIVATE sanity_compute sanity_cuda CUDA::cublasLt)
endif()

if(SANITY_GPU_COLLECTIVES)
  sanity_program(collective-cuda ${SANITY_LIBEXEC} programs/collective_cuda.cpp communication/allreduce_cuda.cpp
                 cuda/communicators.cpp)
  target_link_libraries(collective-cuda PRIVATE sanity_communication sanity_cuda NCCL::nccl)
endif()
