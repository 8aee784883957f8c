# Each kind has a library that needs no device, and one for each device. A new file joins the last of its folder.
sanity_library(sanity_gpu_presence passive/gpu.cpp ../workers/worker_nvml.cpp)
target_link_libraries(sanity_gpu_presence PUBLIC sanity_worker sanity_gpu_bus)
sanity_library(sanity_passive passive/*.cpp)
target_link_libraries(sanity_passive PUBLIC sanity_worker sanity_kernel_log sanity_sysfs)

sanity_library(sanity_compute compute/answer_check.cpp compute/exact_test.cpp compute/fault_models.cpp compute/gemm.cpp
               compute/instruction_vote.cpp compute/mesh.cpp compute/rotation.cpp compute/word_errors.cpp)
target_link_libraries(sanity_compute PUBLIC sanity_worker sanity_gpu_bus sanity_placement)
sanity_sources(compute_on_cpu compute/*_cpu.cpp)

sanity_library(sanity_loopback loopback/*.cpp)
target_link_libraries(sanity_loopback PUBLIC sanity_worker sanity_verbs sanity_gpu_bus sanity_placement)

sanity_sources(on_nccl communication/*_cuda.cpp communication/nccl_transport.cpp communication/overlap.cpp
               endurance/*_cuda.cpp endurance/sensors.cpp models/joint.cpp models/nccl_groups.cpp models/recipes.cpp
               ../devices/cuda/communicators.cpp)
sanity_sources(collectives_on_cpu communication/*_cpu.cpp endurance/*_cpu.cpp)
sanity_library(sanity_communication communication/*.cpp)
target_link_libraries(sanity_communication PUBLIC sanity_transport sanity_sysfs)

sanity_library(sanity_curve endurance/curve*.cpp)
target_link_libraries(sanity_curve PUBLIC sanity_protocol)
sanity_library(sanity_endurance endurance/*.cpp)
target_link_libraries(sanity_endurance PUBLIC sanity_curve sanity_compute sanity_communication)

sanity_library(sanity_training models/layout.cpp models/shapes.cpp models/training.cpp)
target_link_libraries(sanity_training PUBLIC sanity_worker)
sanity_library(sanity_comparison models/comparison.cpp)
target_link_libraries(sanity_comparison PUBLIC sanity_training sanity_transport)

if(SANITY_HAS_CPU)
  sanity_library(sanity_compute_cpu ${compute_on_cpu})
  target_include_directories(sanity_compute_cpu SYSTEM PRIVATE ${SANITY_OPENBLAS_DIR})
  target_link_libraries(sanity_compute_cpu PUBLIC sanity_compute sanity_cpu PRIVATE ${SANITY_OPENBLAS})
  sanity_library(sanity_collectives_cpu ${collectives_on_cpu})
  target_link_libraries(sanity_collectives_cpu PUBLIC sanity_communication sanity_endurance sanity_compute_cpu)
endif()

if(NOT SANITY_GPU_CHECKS)
  return()
endif()

sanity_library(sanity_compute_cuda compute/*.cpp)
target_link_libraries(sanity_compute_cuda PUBLIC sanity_compute sanity_cuda)

sanity_sources(with_cudnn models/convolution.cpp models/cudnn.cpp)
sanity_sources(without_cudnn models/no_convolution.cpp)
sanity_library(sanity_models models/*.cpp)
target_link_libraries(sanity_models PUBLIC sanity_training sanity_compute_cuda)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_HOME PATH_SUFFIXES include)
if(CUDNN_INCLUDE_DIR)
  target_sources(sanity_models PRIVATE ${with_cudnn})
  target_include_directories(sanity_models SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
else()
  message(NOTICE "Found no cuDNN 9, so this build skips resnet; set CUDNN_HOME if there is one")
  target_sources(sanity_models PRIVATE ${without_cudnn})
endif()

if(SANITY_GPU_COLLECTIVES)
  sanity_library(sanity_collectives_cuda ${on_nccl})
  target_link_libraries(sanity_collectives_cuda PUBLIC sanity_communication sanity_endurance sanity_compute_cuda
                                                       sanity_models sanity_comparison NCCL::nccl)
endif()
