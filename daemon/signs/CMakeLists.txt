# Programs that look at one rank from outside.
sanity_sources(with_nvml gpu_signs.cpp)
if(TARGET sanity_nvml)
  sanity_program(daemon-gpu-signs ${SANITY_LIBEXEC} ${with_nvml})
  target_link_libraries(daemon-gpu-signs PRIVATE sanity_core sanity_nvml sanity_gpu_bus)
endif()

sanity_program(daemon-stack ${SANITY_LIBEXEC} *.cpp)
target_link_libraries(daemon-stack PRIVATE sanity_core PkgConfig::libdw)
