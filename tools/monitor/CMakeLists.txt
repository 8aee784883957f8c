if(NOT SANITY_HAS_MONITOR)
  return()
endif()

sanity_library(sanity_options options.cpp)
target_link_libraries(sanity_options PUBLIC sanity_base PRIVATE CLI11::CLI11)

sanity_library(sanity_http http/*.cpp)
target_link_libraries(sanity_http PUBLIC sanity_options PRIVATE PkgConfig::microhttpd)

sanity_sources(with_nvml exporter/monitor_nvml.cpp)
if(TARGET sanity_nvml)
  sanity_program(monitor-nvml ${SANITY_LIBEXEC} ${with_nvml})
  target_link_libraries(monitor-nvml PRIVATE sanity_nvml)
endif()

sanity_program(monitor ${SANITY_LIBEXEC} exporter/*.cpp)
target_link_libraries(monitor PRIVATE sanity_http sanity_engine sanity_gpu_bus PkgConfig::prometheus ZLIB::ZLIB)

sanity_library(sanity_query query/*.cpp)
target_link_libraries(sanity_query PUBLIC sanity_core $<TARGET_NAME_IF_EXISTS:PkgConfig::httplib> Threads::Threads)
target_include_directories(sanity_query SYSTEM PUBLIC ${SANITY_HTTPLIB_DIR})

if(SANITY_HAS_PAGES)
  sanity_program(dashboard ${SANITY_LIBEXEC} dashboard.cpp)
  target_link_libraries(dashboard PRIVATE sanity_http sanity_query sanity_web)
endif()

sanity_program(diagnose ${SANITY_LIBEXEC} diagnose.cpp)
target_link_libraries(diagnose PRIVATE sanity_options sanity_query)
