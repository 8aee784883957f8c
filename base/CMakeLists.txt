# The plugin links this part, so it needs no library.
sanity_library(sanity_base_bare log.cpp spawn.cpp text.cpp)

sanity_library(sanity_base *.cpp)
target_link_libraries(sanity_base PUBLIC sanity_base_bare nlohmann_json::nlohmann_json fmt::fmt Threads::Threads)
target_compile_definitions(sanity_base PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}" SANITY_LIB="${SANITY_LIB}")
