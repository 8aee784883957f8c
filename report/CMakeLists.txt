add_subdirectory(web)
add_subdirectory(rollout)
add_subdirectory(stats)

# These are apart, so that a prolog carries neither charts nor the fleet's reports.
sanity_library(sanity_pages pages.cpp)
target_link_libraries(sanity_pages PUBLIC sanity_report PRIVATE sanity_web)
sanity_library(sanity_fleet flags.cpp fleet*.cpp next_step.cpp node_*.cpp slow_gpus.cpp text_page.cpp ticket*.cpp)
target_link_libraries(sanity_fleet PUBLIC sanity_report)
sanity_library(sanity_watch_text watch_text.cpp)
target_link_libraries(sanity_watch_text PUBLIC sanity_watching)

sanity_library(sanity_report *.cpp)
target_link_libraries(sanity_report PUBLIC sanity_store)
