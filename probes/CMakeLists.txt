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
