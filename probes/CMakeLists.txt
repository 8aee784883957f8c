find_package(MPI REQUIRED COMPONENTS C)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

sanity_library(sanity_worker worker/probe.cpp worker/supervisor.cpp)
target_link_libraries(sanity_worker PUBLIC sanity_wire Threads::Threads)

sanity_library(sanity_cpu cpu/processor.cpp)
target_link_libraries(sanity_cpu PUBLIC sanity_worker)

foreach(folder nvml passive compute communication models endurance)
  add_subdirectory(${folder})
endforeach()
