sanity_library(sanity_report job_report.cpp json.cpp store.cpp summary.cpp)
target_link_libraries(sanity_report PUBLIC sanity_core)
