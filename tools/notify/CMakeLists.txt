sanity_program(notify ${SANITY_LIBEXEC} notify.cpp webhook.cpp)
target_link_libraries(notify PRIVATE sanity_notify PkgConfig::libcurl)

sanity_library(sanity_notify *.cpp)
target_link_libraries(sanity_notify PUBLIC sanity_engine)
