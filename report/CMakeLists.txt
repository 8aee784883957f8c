sanity_library(sanity_report brake_switch.cpp files.cpp job_report.cpp json.cpp node_memory.cpp store.cpp summary.cpp)
target_link_libraries(sanity_report PUBLIC sanity_core)
