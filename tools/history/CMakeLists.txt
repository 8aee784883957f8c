sanity_program(archivist ${SANITY_LIBEXEC} *.cpp)
target_link_libraries(archivist PRIVATE sanity_database)
