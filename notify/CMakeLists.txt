pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl)

sanity_library(sanity_notify claims.cpp election.cpp gather.cpp incident.cpp message.cpp site_command.cpp streaks.cpp)
target_link_libraries(sanity_notify PUBLIC sanity_prolog Threads::Threads)

sanity_program(notify ${SANITY_LIBEXEC} notify.cpp webhook.cpp)
target_link_libraries(notify PRIVATE sanity_notify PkgConfig::libcurl)
