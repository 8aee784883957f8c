add_executable(history-tests baselines_test.cpp flags_test.cpp)
target_link_libraries(history-tests PRIVATE sanity_fleet GTest::gtest_main)
gtest_discover_tests(history-tests TEST_PREFIX history. DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
