# Sets SANITY_GPU_CHECKS if the CUDA workers can be built, and SANITY_GPU_COLLECTIVES if there is NCCL too.
set(SANITY_GPU_CHECKS OFF)
set(SANITY_GPU_COLLECTIVES OFF)

macro(leave_out_gpus reason)
  message(NOTICE "Leaving out worker-cuda and collective-cuda, so this build tests no GPU: ${reason}")
  return()
endmacro()

if(NOT SANITY_CUDA)
  leave_out_gpus("SANITY_CUDA is OFF")
endif()
find_package(CUDAToolkit 12.0 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::cublasLt)
  leave_out_gpus("found no CUDA toolkit 12 or later with cuBLASLt; set CUDAToolkit_ROOT if there is one")
endif()
find_path(NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/build/deps/include)
if(NOT NVML_INCLUDE_DIR)
  leave_out_gpus("the CUDA toolkit has no nvml.h; scripts/build fetches it")
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # V100, T4, A100 (with A10 and L40S), H100, B200 (with B300) and RTX PRO; later GPUs compile the newest one's PTX.
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE supported)
  set(architectures)
  foreach(architecture 70 75 80 90 100 120)
    if(supported MATCHES "sm_${architecture}(\n|$)")
      list(APPEND architectures ${architecture}-real)
      set(newest ${architecture})
    endif()
  endforeach()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} ${newest}-virtual)
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
# CMake before 3.25.2 cannot ask nvcc for C++20.
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
set(SANITY_GPU_CHECKS ON)

# The releases of cuBLASLt that the workers take, the first by choice. All that we call is the same in 12 and 13.
set(SANITY_CUBLAS_MAJORS ${CUDAToolkit_VERSION_MAJOR})
if(CUDAToolkit_VERSION_MAJOR EQUAL 12)
  set(SANITY_CUBLAS_MAJORS 12,13)
endif()

find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_HOME PATH_SUFFIXES include)
find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR} ENV NCCL_HOME PATH_SUFFIXES lib)
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  message(NOTICE "Leaving out collective-cuda, so this build runs no collective on GPUs: found no NCCL; "
                 "set NCCL_HOME if there is one")
  return()
endif()
add_library(NCCL::nccl UNKNOWN IMPORTED)
set_target_properties(NCCL::nccl PROPERTIES IMPORTED_LOCATION ${NCCL_LIBRARY}
                                            INTERFACE_INCLUDE_DIRECTORIES ${NCCL_INCLUDE_DIR})
set(SANITY_GPU_COLLECTIVES ON)
