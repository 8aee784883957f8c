add_executable(probe-tests active_rules_test.cpp barrier_test.cpp gemm_logic_test.cpp gemm_test.cpp answer_check_test.cpp
                           corruption_test.cpp exact_inputs_test.cpp exact_test_test.cpp instruction_vote_test.cpp
                           grace_test.cpp memory_sizes_test.cpp mesh_test.cpp patterns_test.cpp word_errors_test.cpp worker_test.cpp)
target_link_libraries(probe-tests PRIVATE sanity_compute sanity_core sanity_transport sanity_test_support)
target_compile_definitions(probe-tests PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}")
add_dependencies(probe-tests worker-cpu)

if(SANITY_GPU_CHECKS)
  target_sources(probe-tests PRIVATE active_test.cpp cuda_errors_test.cpp inventory_test.cpp)
  target_link_libraries(probe-tests PRIVATE sanity_compute_cuda sanity_models)
  add_dependencies(probe-tests worker-cuda)
endif()
if(SANITY_GPU_COLLECTIVES)
  target_sources(probe-tests PRIVATE nccl_errors_test.cpp)
  target_include_directories(probe-tests SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()

gtest_discover_tests(probe-tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES TEST_FILTER "-Gpu*" PROPERTIES TIMEOUT 120)
gtest_discover_tests(probe-tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES TEST_FILTER "Gpu*" PROPERTIES LABELS gpu RESOURCE_LOCK gpu TIMEOUT 120)
