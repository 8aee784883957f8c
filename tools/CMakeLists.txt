add_compile_definitions(SANITY_VERSION="${PROJECT_VERSION}")

foreach(tool certify cli doctor history monitor notify)
  add_subdirectory(${tool})
endforeach()
