# CPack's own tarball has the builder as its files' owner, and an entry for /opt. Root unpacks it, so it is made again.
if(CPACK_GENERATOR STREQUAL TGZ)
  execute_process(COMMAND tar --create --gzip --owner=root:0 --group=root:0 --file=${CPACK_PACKAGE_FILES} sanity-check
                  WORKING_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/opt COMMAND_ERROR_IS_FATAL ANY)
endif()
