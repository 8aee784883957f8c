add_executable(blame blame.cpp)
target_link_libraries(blame PRIVATE sanity_report)

add_executable(judging judging.cpp)
target_link_libraries(judging PRIVATE sanity_report)
