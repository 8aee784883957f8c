sanity_library(sanity_report baselines.cpp brake_switch.cpp dossier.cpp dossier_files.cpp drain_log.cpp files.cpp incidents.cpp
               job_report.cpp json.cpp node_memory.cpp store.cpp stored_json.cpp summary.cpp)
target_link_libraries(sanity_report PUBLIC sanity_core)

# Apart, so that the prolog carries no charts.
sanity_library(sanity_pages pages.cpp)
target_link_libraries(sanity_pages PUBLIC sanity_report PRIVATE sanity_web)
target_compile_options(sanity_pages PRIVATE -Og)
