if(NOT SANITY_HAS_MONITOR OR NOT SANITY_HAS_PAGES)
  return()
endif()

add_executable(monitor-tests page_test.cpp patterns_test.cpp record_watch_test.cpp
  ${PROJECT_SOURCE_DIR}/tools/monitor/exporter/record_watch.cpp)
target_link_libraries(monitor-tests PRIVATE sanity_query sanity_report sanity_web GTest::gmock GTest::gtest_main)
gtest_discover_tests(monitor-tests TEST_PREFIX monitor. DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 120)
