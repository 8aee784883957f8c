find_package(rapidcheck REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE sanity_prolog GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(unit-tests PRIVATE SANITY_SAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/etc/sanity-check.conf")
gtest_discover_tests(unit-tests TEST_PREFIX unit. DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
