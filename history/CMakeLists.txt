sanity_library(sanity_fleet flags.cpp fleet.cpp fleet_files.cpp json.cpp profile.cpp text.cpp)
target_link_libraries(sanity_fleet PUBLIC sanity_report Threads::Threads)

find_package(SQLite3 3.24 REQUIRED)
sanity_program(archivist ${SANITY_LIBEXEC} archive.cpp archive_queries.cpp archivist.cpp database.cpp file_lock.cpp)
target_link_libraries(archivist PRIVATE sanity_fleet sanity_prolog SQLite::SQLite3)
