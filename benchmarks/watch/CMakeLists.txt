sanity_sources(sources *.cpp)
add_executable(watch-simulation ${sources})
target_link_libraries(watch-simulation PRIVATE sanity_gather)
