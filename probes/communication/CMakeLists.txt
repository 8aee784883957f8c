sanity_library(sanity_team ../team/collectives.cpp ../team/group.cpp ../team/mpi_wire.cpp ../team/schedule.cpp
               ../team/socket.cpp ../team/tcp_wire.cpp)
target_link_libraries(sanity_team PUBLIC sanity_worker PRIVATE MPI::MPI_C)
target_compile_definitions(sanity_team PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

# The part of each check that is the same on every device.
sanity_library(sanity_communication adapters.cpp audit.cpp bandwidth.cpp checks.cpp connectivity.cpp pairings.cpp
               rail_worker.cpp rails.cpp series.cpp)
target_link_libraries(sanity_communication PUBLIC sanity_team)

sanity_program(collective-cpu ${SANITY_LIBEXEC} ../programs/collective_cpu.cpp exchanger_cpu.cpp)
target_link_libraries(collective-cpu PRIVATE sanity_communication sanity_cpu)

if(SANITY_GPU_COLLECTIVES)
  sanity_program(collective-cuda ${SANITY_LIBEXEC} ../programs/collective_cuda.cpp exchanger_cuda.cpp
                 nccl_transport.cpp overlap.cpp ../cuda/communicators.cpp)
  target_link_libraries(collective-cuda PRIVATE sanity_communication sanity_cuda NCCL::nccl)
endif()
