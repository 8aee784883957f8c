# The build tree has the layout of an installation, since the programs find each other relative to their own paths.
set(SANITY_LIBEXEC libexec/sanity-check)
set(SANITY_LIB lib/sanity-check)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME base)

# The product without its tests.
add_custom_target(sanity-check-programs)

# GCC 12 reports overlapping copies inside std::string that cannot happen, hence -Wno-restrict.
set(warnings -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
             $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict> $<$<BOOL:${SANITY_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  # It takes std::string::npos for a length, and std::array::data() for a read.
  list(APPEND warnings -Wno-stringop-overread -Wno-maybe-uninitialized)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--as-needed)

if(SANITY_SANITIZE)
  # Unoptimised, which builds in half the time and hides no undefined behaviour.
  add_compile_options(-O0 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# The sources are names or patterns. A file that an earlier target has taken is left out of a pattern.
function(sanity_sources result)
  get_property(taken GLOBAL PROPERTY sanity_taken)
  set(sources)
  foreach(source IN LISTS ARGN)
    if(source MATCHES "[*]")
      file(GLOB found CONFIGURE_DEPENDS ${source})
      list(REMOVE_ITEM found "" ${taken})
    else()
      cmake_path(ABSOLUTE_PATH source NORMALIZE OUTPUT_VARIABLE found)
    endif()
    list(APPEND sources ${found})
  endforeach()
  set_property(GLOBAL APPEND PROPERTY sanity_taken ${sources})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

function(sanity_library name)
  sanity_sources(sources ${ARGN})
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
endfunction()

# A program's name decides its package.
function(sanity_program name folder)
  set(component base)
  if(name MATCHES "-cuda$")
    set(component cuda)
  elseif(name MATCHES "^(worker|collective|daemon)-|^sanity-checkd$")
    set(component node)
  elseif(name MATCHES "^(monitor|dashboard|diagnose)")
    set(component monitor)
  endif()
  sanity_sources(sources ${ARGN})
  add_executable(${name} ${sources})
  # Root runs these, so they look for libraries in no folder of the builder's, but only in CMAKE_INSTALL_RPATH.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
                                           BUILD_WITH_INSTALL_RPATH ON)
  add_dependencies(sanity-check-programs ${name})
  install(TARGETS ${name} RUNTIME DESTINATION ${folder} COMPONENT ${component})
endfunction()
