add_executable(collective-tests bandwidth_test.cpp paths_test.cpp team_test.cpp)
target_link_libraries(collective-tests PRIVATE sanity_communication sanity_core sanity_test_support)
target_compile_definitions(collective-tests PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}")
add_dependencies(collective-tests collective-cpu)
if(SANITY_GPU_COLLECTIVES)
  add_dependencies(collective-tests collective-cuda)
endif()

gtest_discover_tests(collective-tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES TEST_FILTER "-Gpu*" PROPERTIES TIMEOUT 120)
gtest_discover_tests(collective-tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES TEST_FILTER "Gpu*"
                     PROPERTIES LABELS gpu RESOURCE_LOCK gpu TIMEOUT 120)
