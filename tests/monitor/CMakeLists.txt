add_executable(monitor-tests patterns_test.cpp)
target_link_libraries(monitor-tests PRIVATE sanity_query sanity_web GTest::gmock GTest::gtest_main)
gtest_discover_tests(monitor-tests TEST_PREFIX monitor. DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 120)
