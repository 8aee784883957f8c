sanity_program(worker-node ${SANITY_LIBEXEC} ../programs/worker_node.cpp errand.cpp fabric.cpp host.cpp kernel_log.cpp
               pci_tree.cpp)
target_link_libraries(worker-node PRIVATE sanity_worker sanity_kernel_log)
