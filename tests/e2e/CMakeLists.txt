find_program(SANITY_PYTEST NAMES pytest-3 pytest REQUIRED)
set(pytest env PYTHONDONTWRITEBYTECODE=1 ${SANITY_PYTEST})
string(MD5 build_id ${PROJECT_BINARY_DIR})
string(SUBSTRING ${build_id} 0 8 build_id)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${file})
  file(STRINGS ${file} uses_cluster REGEX "^def test_.*\\(cluster|^ +cluster,")
  if(NOT uses_cluster)
    add_test(NAME e2e.${name} COMMAND ${pytest} ${file})
  else()
    add_test(NAME e2e.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/as-root ${pytest} ${file})
    set_tests_properties(e2e.${name} PROPERTIES LABELS cluster)
  endif()
  # Alone, because a busy machine makes healthy nodes look slow.
  set_tests_properties(e2e.${name} PROPERTIES RUN_SERIAL ON TIMEOUT 1200 ENVIRONMENT
    "SANITY_BUILD_DIR=${PROJECT_BINARY_DIR};SANITY_CLUSTER_DIR=/var/tmp/sanity-check-test-${build_id}")
endforeach()
