# The plugin links this part, so it needs no library.
sanity_library(sanity_catalogue catalogue/catalogue.cpp catalogue/checks.cpp config/request.cpp)
target_link_libraries(sanity_catalogue PUBLIC sanity_base_bare)

# All that a worker needs.
sanity_library(sanity_protocol protocol/json.cpp model/finding.cpp model/wording.cpp)
target_link_libraries(sanity_protocol PUBLIC sanity_catalogue sanity_base)
sanity_library(sanity_kernel_log judge/kernel_log/*.cpp)
target_link_libraries(sanity_kernel_log PUBLIC sanity_base)

sanity_library(sanity_watching watch/*.cpp)
target_link_libraries(sanity_watching PUBLIC sanity_core)

sanity_library(sanity_core */*.cpp judge/rules/*.cpp)
target_link_libraries(sanity_core PUBLIC sanity_protocol sanity_kernel_log PRIVATE PkgConfig::libconfig)
target_compile_definitions(sanity_core PUBLIC SANITY_SLURM_BIN_DIR="${SANITY_SLURM_BIN_DIR}"
                                       PRIVATE SANITY_SLURM_CONF_DIR="${SANITY_SLURM_CONF_DIR}")
