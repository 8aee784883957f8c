find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
sanity_program(sanity-check bin ${sources})
target_link_libraries(sanity-check PRIVATE sanity_doctor sanity_fleet sanity_pages CLI11::CLI11)
target_compile_definitions(sanity-check PRIVATE SANITY_VERSION="${PROJECT_VERSION}")
