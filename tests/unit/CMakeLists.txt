find_package(rapidcheck REQUIRED)

add_executable(core-tests brake_test.cpp catalogue_test.cpp config_test.cpp decision_test.cpp gpu_models_test.cpp
               hostlist_test.cpp judge_test.cpp ledger_test.cpp plan_test.cpp properties_test.cpp request_test.cpp
               retest_test.cpp text_test.cpp wire_test.cpp)
target_link_libraries(core-tests PRIVATE sanity_core GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(core-tests PRIVATE SANITY_SAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/etc/sanity-check.conf")
# Optimising the tests would double their build time, and they run in a second as they are.
target_compile_options(core-tests PRIVATE -O0)
gtest_discover_tests(core-tests TEST_PREFIX unit. DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
