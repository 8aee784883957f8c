add_executable(model-tests layout_test.cpp on_gpu_test.cpp training_test.cpp)
target_link_libraries(model-tests PRIVATE sanity_comparison sanity_test_support)
target_compile_definitions(model-tests PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}")
gtest_discover_tests(model-tests DISCOVERY_TIMEOUT 60 TEST_PREFIX models. TEST_FILTER "-Gpu*" PROPERTIES LABELS unit)
gtest_discover_tests(model-tests DISCOVERY_TIMEOUT 60 TEST_PREFIX models. NO_PRETTY_VALUES TEST_FILTER "Gpu*"
                     PROPERTIES LABELS gpu RESOURCE_LOCK gpu TIMEOUT 300)

if(SANITY_GPU_CHECKS)
  add_executable(training-dump training_dump.cpp)
  target_link_libraries(training-dump PRIVATE sanity_models)
  add_test(NAME models.pytorch COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/against_pytorch.py $<TARGET_FILE:training-dump>)
  set_tests_properties(models.pytorch PROPERTIES LABELS gpu RESOURCE_LOCK gpu SKIP_RETURN_CODE 77
                                                 ENVIRONMENT PYTHONDONTWRITEBYTECODE=1)
endif()
