sanity_program(sanity-check bin *.cpp)
target_link_libraries(sanity-check PRIVATE sanity_doctor sanity_fleet sanity_pages sanity_rollout sanity_stats sanity_watch_text CLI11::CLI11 ZLIB::ZLIB)
