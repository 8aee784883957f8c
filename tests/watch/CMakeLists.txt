add_compile_definitions(SANITY_PROFILER="$<TARGET_FILE:nccl-profiler-sanity>"
                        SANITY_PROFILER_COPIES="${CMAKE_CURRENT_BINARY_DIR}")
include_directories(${PROJECT_SOURCE_DIR})

add_executable(profiler-tests harmless_test.cpp interface_test.cpp)
target_link_libraries(profiler-tests PRIVATE GTest::gtest_main ${CMAKE_DL_LIBS})
add_dependencies(profiler-tests nccl-profiler-sanity)
gtest_discover_tests(profiler-tests DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 120)

add_executable(container-rank container_rank.cpp)
target_link_libraries(container-rank PRIVATE ${CMAKE_DL_LIBS})

# ThreadSanitizer does not go together with AddressSanitizer.
if(SANITY_SANITIZE)
  return()
endif()
get_target_property(sources nccl-profiler-sanity SOURCES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/watch/)
add_executable(profiler-race-tests races_test.cpp ${sources})
target_compile_options(profiler-race-tests PRIVATE -fsanitize=thread)
target_link_options(profiler-race-tests PRIVATE -fsanitize=thread)
target_link_libraries(profiler-race-tests PRIVATE GTest::gtest_main Threads::Threads)
# Older releases of its runtime cannot start under the wide address randomisation of recent kernels. A container may
# forbid turning that off.
add_test(NAME profiler-races COMMAND sh -c "if setarch -R true; then exec setarch -R \"$0\"; fi; exec \"$0\""
                                     $<TARGET_FILE:profiler-race-tests>)
set_tests_properties(profiler-races PROPERTIES TIMEOUT 120)
