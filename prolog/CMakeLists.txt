sanity_program(stage ${SANITY_LIBEXEC} *.cpp)
target_link_libraries(stage PRIVATE sanity_engine)

foreach(hook prolog epilog sweep)
  configure_file(hook.sh.in ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC}/${hook} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC}/${hook} DESTINATION ${SANITY_LIBEXEC})
endforeach()
