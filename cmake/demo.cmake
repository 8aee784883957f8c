# What scripts/demo runs. The build type Demo builds it as fast as can be: only the checks themselves are optimised.
add_custom_target(demo-programs)
foreach(program plugin stage sanity-check history-writer worker-node worker-nvml worker-cpu collective-cpu worker-cuda
                collective-cuda sanity-mpi-1 sanity-checkd launch daemon-peers daemon-ranks daemon-gather daemon-stack
                daemon-nvml daemon-gpu-signs nccl-profiler-sanity stand-in-training)
  if(TARGET ${program})
    add_dependencies(demo-programs ${program})
  endif()
endforeach()

if(CMAKE_BUILD_TYPE STREQUAL Demo)
  foreach(library sanity_compute sanity_compute_cpu sanity_collectives_cpu)
    if(TARGET ${library})
      target_compile_options(${library} PRIVATE -O1)
    endif()
  endforeach()
endif()
