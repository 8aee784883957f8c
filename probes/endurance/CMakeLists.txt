sanity_library(sanity_curve curve.cpp curve_figures.cpp)
target_link_libraries(sanity_curve PUBLIC sanity_wire)

sanity_library(sanity_endurance burn.cpp burn_node.cpp checkpoint.cpp metadata.cpp own_folder.cpp storage.cpp)
target_link_libraries(sanity_endurance PUBLIC sanity_curve sanity_compute sanity_team)

target_sources(collective-cpu PRIVATE burn_cpu.cpp ../compute/gemm_cpu.cpp)
target_link_libraries(collective-cpu PRIVATE sanity_endurance PkgConfig::openblas)

if(SANITY_GPU_COLLECTIVES)
  target_sources(collective-cuda PRIVATE burn_cuda.cpp sensors.cpp)
  target_link_libraries(collective-cuda PRIVATE sanity_endurance sanity_gpu_checks)
endif()
