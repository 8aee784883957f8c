sanity_library(sanity_sysfs sysfs/*.cpp)
target_link_libraries(sanity_sysfs PUBLIC sanity_protocol sanity_kernel_log)

sanity_library(sanity_cpu cpu/*.cpp)
target_link_libraries(sanity_cpu PUBLIC sanity_worker)

sanity_library(sanity_gpu_bus nvml/bus.cpp nvml/ownership.cpp cuda/slot.cpp)
target_link_libraries(sanity_gpu_bus PUBLIC sanity_protocol)
sanity_library(sanity_placement cuda/placement.cpp)
target_link_libraries(sanity_placement PUBLIC sanity_protocol PRIVATE ${SANITY_HWLOC})
target_include_directories(sanity_placement SYSTEM PRIVATE ${SANITY_HWLOC_DIR})

# Only its headers: the library is loaded where there is a port to test.
sanity_library(sanity_verbs verbs/*.cpp)
target_include_directories(sanity_verbs SYSTEM PUBLIC ${ibverbs_INCLUDE_DIRS})
target_link_libraries(sanity_verbs PUBLIC sanity_sysfs ${CMAKE_DL_LIBS})

if(NVML_INCLUDE_DIR)
  sanity_sources(worker_only nvml/driver.cpp nvml/no_driver.cpp)
  sanity_library(sanity_nvml nvml/*.cpp)
  target_include_directories(sanity_nvml SYSTEM PUBLIC ${NVML_INCLUDE_DIR})
  target_link_libraries(sanity_nvml PUBLIC sanity_worker ${CMAKE_DL_LIBS})
endif()

if(SANITY_GPU_CHECKS)
  sanity_sources(on_nccl cuda/communicators.cpp)
  sanity_library(sanity_cuda cuda/*.cpp)
  target_link_libraries(sanity_cuda PUBLIC sanity_kernels sanity_nvml)
  target_compile_definitions(sanity_cuda PRIVATE SANITY_CUBLAS_MAJORS=${SANITY_CUBLAS_MAJORS})
  target_include_directories(sanity_cuda SYSTEM
                             PUBLIC $<TARGET_PROPERTY:CUDA::cublasLt,INTERFACE_INCLUDE_DIRECTORIES>)
endif()
