sanity_library(sanity_report baselines.cpp brake_switch.cpp dossier.cpp dossier_files.cpp files.cpp incidents.cpp
               job_report.cpp json.cpp node_memory.cpp store.cpp stored_json.cpp summary.cpp)
target_link_libraries(sanity_report PUBLIC sanity_core)
