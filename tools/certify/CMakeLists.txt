# From evidence to a certificate. It runs nothing.
sanity_library(sanity_grading burn_values.cpp certificate_json.cpp chart.cpp combined_values.cpp comparison.cpp
               drain_choice.cpp grading.cpp metrics.cpp network_values.cpp rack_map.cpp storage_values.cpp summary.cpp)
target_link_libraries(sanity_grading PUBLIC sanity_core sanity_curve)

sanity_program(certify ${SANITY_LIBEXEC} *.cpp)
target_link_libraries(certify PRIVATE sanity_grading sanity_pages sanity_engine CLI11::CLI11)
