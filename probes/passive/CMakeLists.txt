sanity_program(worker-node ${SANITY_LIBEXEC} ../programs/worker_node.cpp errand.cpp host.cpp sysroot.cpp)
target_link_libraries(worker-node PRIVATE sanity_worker sanity_kernel_log)
