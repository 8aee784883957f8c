sanity_library(sanity_stats *.cpp)
target_link_libraries(sanity_stats PUBLIC sanity_fleet PRIVATE sanity_web)
