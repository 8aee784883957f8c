find_package(CLI11 REQUIRED)

# From evidence to a certificate. It runs nothing.
sanity_library(sanity_grading burn_values.cpp certificate_json.cpp chart.cpp comparison.cpp drain_choice.cpp
               grading.cpp metrics.cpp network_values.cpp rack_map.cpp storage_values.cpp summary.cpp)
target_link_libraries(sanity_grading PUBLIC sanity_core sanity_curve)
target_compile_definitions(sanity_grading PRIVATE SANITY_VERSION="${PROJECT_VERSION}")
target_compile_options(sanity_grading PRIVATE -Og)

sanity_program(certify ${SANITY_LIBEXEC} allocation.cpp campaign.cpp certify.cpp chronicle.cpp draining.cpp drawing.cpp
               examiner.cpp examiners.cpp interruption.cpp main.cpp)
target_link_libraries(certify PRIVATE sanity_grading sanity_pages sanity_prolog CLI11::CLI11)
# It only waits for others, and optimising would triple the time to compile it.
target_compile_options(certify PRIVATE -O0)
