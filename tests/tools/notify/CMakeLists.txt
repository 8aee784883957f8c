add_executable(notify-tests notify_test.cpp known_faults_test.cpp)
target_link_libraries(notify-tests PRIVATE sanity_notify GTest::gmock GTest::gtest_main)
gtest_discover_tests(notify-tests TEST_PREFIX notify. DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
