add_executable(blame blame.cpp)
target_link_libraries(blame PRIVATE sanity_report)

add_executable(judging judging.cpp)
target_link_libraries(judging PRIVATE sanity_report)

add_executable(coordinator coordinator.cpp)
target_link_libraries(coordinator PRIVATE sanity_engine sanity_link)
target_compile_definitions(coordinator PRIVATE SANITY_LAUNCH="$<TARGET_FILE:launch>")
