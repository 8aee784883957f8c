find_package(CLI11 REQUIRED)

sanity_program(sanity-check bin list.cpp main.cpp report.cpp run.cpp)
target_link_libraries(sanity-check PRIVATE sanity_prolog CLI11::CLI11)
target_compile_definitions(sanity-check PRIVATE SANITY_VERSION="${PROJECT_VERSION}")
