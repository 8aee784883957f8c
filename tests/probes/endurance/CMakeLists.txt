add_executable(endurance-tests burn_test.cpp burning_device_test.cpp combined_load_test.cpp storage_test.cpp swings_test.cpp)
target_link_libraries(endurance-tests PRIVATE sanity_endurance sanity_test_support)
target_compile_definitions(endurance-tests PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}")
add_dependencies(endurance-tests collective-cpu)
if(SANITY_GPU_COLLECTIVES)
  add_dependencies(endurance-tests collective-cuda)
endif()

gtest_discover_tests(endurance-tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES TEST_FILTER "-Gpu*" PROPERTIES TIMEOUT 120)
gtest_discover_tests(endurance-tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES TEST_FILTER "Gpu*"
                     PROPERTIES LABELS gpu RESOURCE_LOCK gpu TIMEOUT 120)

if(NVML_INCLUDE_DIR)
  add_executable(sensor-tests sensors_test.cpp ${PROJECT_SOURCE_DIR}/probes/checks/endurance/sensors.cpp
                              ${PROJECT_SOURCE_DIR}/probes/devices/nvml/activity.cpp)
  target_include_directories(sensor-tests SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
  target_link_libraries(sensor-tests PRIVATE sanity_core sanity_curve GTest::gtest_main)
  target_compile_definitions(sensor-tests PRIVATE SANITY_FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
  gtest_discover_tests(sensor-tests DISCOVERY_TIMEOUT 60 PROPERTIES LABELS unit)
endif()
