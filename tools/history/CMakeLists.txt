sanity_program(history-writer ${SANITY_LIBEXEC} *.cpp)
target_link_libraries(history-writer PRIVATE sanity_database)

# The name by which a stage of release 0.1.0 that is still running calls it.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC})
file(CREATE_LINK history-writer ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC}/archivist SYMBOLIC)
install(FILES ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC}/archivist DESTINATION ${SANITY_LIBEXEC})
