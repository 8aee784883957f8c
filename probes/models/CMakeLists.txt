# The part that needs no device.
sanity_library(sanity_training layout.cpp shapes.cpp training.cpp)
target_link_libraries(sanity_training PUBLIC sanity_worker)
sanity_library(sanity_tally tally.cpp)
target_link_libraries(sanity_tally PUBLIC sanity_training sanity_team)

if(NOT SANITY_GPU_CHECKS)
  return()
endif()

sanity_library(sanity_models fitness.cpp gpt.cpp linear.cpp minigpt.cpp resnet.cpp trainer.cpp transformer.cpp weights.cpp
               workshop.cpp)
target_link_libraries(sanity_models PUBLIC sanity_training sanity_cuda)
target_link_libraries(worker-cuda PRIVATE sanity_models)

find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_HOME PATH_SUFFIXES include)
if(CUDNN_INCLUDE_DIR)
  target_sources(sanity_models PRIVATE convolution.cpp cudnn.cpp)
  target_include_directories(sanity_models SYSTEM PRIVATE ${CUDNN_INCLUDE_DIR})
else()
  message(NOTICE "Found no cuDNN 9, so this build skips resnet; set CUDNN_HOME if there is one")
  target_sources(sanity_models PRIVATE no_convolution.cpp)
endif()

if(SANITY_GPU_COLLECTIVES)
  target_sources(collective-cuda PRIVATE joint.cpp nccl_ties.cpp recipes.cpp)
  target_link_libraries(collective-cuda PRIVATE sanity_models sanity_tally)
endif()
