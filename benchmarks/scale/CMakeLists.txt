add_executable(blame blame.cpp)
target_link_libraries(blame PRIVATE sanity_report)
