file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/stage.cpp$")
sanity_library(sanity_prolog ${sources})
target_link_libraries(sanity_prolog PUBLIC sanity_report)
target_include_directories(sanity_prolog SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_compile_definitions(sanity_prolog PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}")

sanity_program(stage ${SANITY_LIBEXEC} stage.cpp)
target_link_libraries(stage PRIVATE sanity_prolog)

foreach(hook prolog epilog sweep)
  configure_file(hook.sh.in ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC}/${hook} @ONLY)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC}/${hook} DESTINATION ${SANITY_LIBEXEC})
endforeach()
