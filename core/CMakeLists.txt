# The plugin links this alone, so it needs no library.
sanity_library(sanity_request text.cpp catalogue.cpp request.cpp)

sanity_library(sanity_wire json.cpp)
target_link_libraries(sanity_wire PUBLIC sanity_request nlohmann_json::nlohmann_json fmt::fmt)

add_subdirectory(kernel_log)

file(GLOB rules CONFIGURE_DEPENDS rules/*.cpp)
sanity_library(sanity_core assess.cpp blame.cpp brake.cpp claims.cpp config.cpp config_reader.cpp decision.cpp doubts.cpp fate.cpp
               finding.cpp gpu_models.cpp hostlist.cpp judge.cpp ledger.cpp network.cpp operations_config.cpp pairing.cpp peers.cpp
               plan.cpp site_config.cpp speed_rules.cpp tournament.cpp ${rules})
target_link_libraries(sanity_core PUBLIC sanity_wire sanity_kernel_log PRIVATE PkgConfig::libconfig)
target_compile_definitions(sanity_core PUBLIC SANITY_SLURM_BIN_DIR="${SANITY_SLURM_BIN_DIR}"
                                       PRIVATE SANITY_SLURM_CONF_DIR="${SANITY_SLURM_CONF_DIR}")
