sanity_library(sanity_kernel_log event.cpp meanings.cpp record.cpp saved_log.cpp sighting.cpp)
target_link_libraries(sanity_kernel_log PUBLIC sanity_request)
