sanity_library(sanity_rollout *.cpp)
target_link_libraries(sanity_rollout PUBLIC sanity_fleet PRIVATE sanity_web)
