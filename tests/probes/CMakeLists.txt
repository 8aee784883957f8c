add_executable(probe-tests allreduce_test.cpp gemm_logic_test.cpp gemm_test.cpp patterns_test.cpp ring_group_test.cpp
                           worker_process.cpp worker_test.cpp)
target_link_libraries(probe-tests PRIVATE sanity_compute sanity_team GTest::gmock GTest::gtest_main)
target_compile_definitions(probe-tests PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}")
add_dependencies(probe-tests worker-cpu collective-cpu)

if(SANITY_GPU_CHECKS)
  target_sources(probe-tests PRIVATE cuda_errors_test.cpp inventory_test.cpp)
  target_link_libraries(probe-tests PRIVATE sanity_cuda)
  add_dependencies(probe-tests worker-cuda)
endif()
if(SANITY_GPU_COLLECTIVES)
  add_dependencies(probe-tests collective-cuda)
endif()

gtest_discover_tests(probe-tests NO_PRETTY_VALUES TEST_FILTER "-Gpu*" PROPERTIES TIMEOUT 120)
gtest_discover_tests(probe-tests NO_PRETTY_VALUES TEST_FILTER "Gpu*" PROPERTIES LABELS gpu RESOURCE_LOCK gpu TIMEOUT 120)
