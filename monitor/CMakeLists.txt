find_package(CLI11 REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-pull prometheus-cpp-core)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)

sanity_library(sanity_options options.cpp)
target_link_libraries(sanity_options PUBLIC sanity_request PRIVATE CLI11::CLI11)
# It runs once, and takes half as long to compile so.
target_compile_options(sanity_options PRIVATE -O0)

set(nvml ${PROJECT_SOURCE_DIR}/probes/nvml)
file(GLOB exporter CONFIGURE_DEPENDS exporter/*.cpp)
list(FILTER exporter EXCLUDE REGEX "/monitor_nvml.cpp$")
sanity_program(monitor ${SANITY_LIBEXEC} ${exporter} ${nvml}/bus.cpp ${nvml}/ownership.cpp)
target_link_libraries(monitor PRIVATE sanity_options sanity_prolog PkgConfig::prometheus Threads::Threads)
target_compile_definitions(monitor PRIVATE SANITY_VERSION="${PROJECT_VERSION}")

if(TARGET sanity_nvml)
  sanity_program(monitor-nvml ${SANITY_LIBEXEC} exporter/monitor_nvml.cpp ${nvml}/health.cpp ${nvml}/interview.cpp)
  target_link_libraries(monitor-nvml PRIVATE sanity_nvml)
endif()

file(GLOB query CONFIGURE_DEPENDS query/*.cpp)
sanity_library(sanity_query ${query})
target_link_libraries(sanity_query PUBLIC sanity_core PkgConfig::httplib Threads::Threads)

sanity_program(dashboard ${SANITY_LIBEXEC} dashboard.cpp)
target_link_libraries(dashboard PRIVATE sanity_options sanity_query sanity_web)

sanity_program(diagnose ${SANITY_LIBEXEC} diagnose.cpp)
target_link_libraries(diagnose PRIVATE sanity_options sanity_query)
