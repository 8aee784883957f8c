# Optimising the tests would double their build time, and they run in seconds as they are.
add_compile_options(-O0)

sanity_library(sanity_test_support support/*.cpp)
target_link_libraries(sanity_test_support PUBLIC sanity_protocol GTest::gmock GTest::gtest_main)
target_compile_definitions(sanity_test_support PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}")

sanity_sources(sources base/*.cpp core/*.cpp store/*.cpp slurm/*.cpp report/*.cpp engine/*.cpp daemon/*.cpp)
add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE sanity_engine sanity_fleet sanity_rollout sanity_stats sanity_gather sanity_watch_text GTest::gmock GTest::gtest_main rapidcheck)
target_compile_definitions(unit-tests PRIVATE SANITY_SAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/etc/sanity-check.conf")
gtest_discover_tests(unit-tests TEST_PREFIX unit. DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)

# The stand-in for NVML needs it.
if(NVML_INCLUDE_DIR)
  file(STRINGS ${NVML_INCLUDE_DIR}/nvml.h SANITY_RECENT_NVML REGEX "nvmlMarginTemperature_v1_t")
endif()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
