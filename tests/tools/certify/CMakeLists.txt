sanity_library(sanity_synthetic synthetic.cpp)
target_link_libraries(sanity_synthetic PUBLIC sanity_grading sanity_transport)

add_executable(sample-certificate sample.cpp)
target_link_libraries(sample-certificate PRIVATE sanity_synthetic)

add_executable(certify-tests combined_test.cpp curve_test.cpp drain_choice_test.cpp files_test.cpp grading_test.cpp)
target_link_libraries(certify-tests PRIVATE sanity_synthetic sanity_report GTest::gmock GTest::gtest_main)
target_compile_definitions(certify-tests PRIVATE SANITY_FIXTURES="${PROJECT_SOURCE_DIR}/tests/releases")
gtest_discover_tests(certify-tests TEST_PREFIX certify. DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
