find_program(SANITY_PYTEST NAMES pytest-3 pytest REQUIRED)
set(pytest env PYTHONDONTWRITEBYTECODE=1 ${SANITY_PYTEST})
string(MD5 build_id ${PROJECT_BINARY_DIR})
string(SUBSTRING ${build_id} 0 8 build_id)

# These compare the speed of links, and a busy machine makes healthy ones look slow.
set(need_quiet blame certify confinement confirmation healthy operations trust)
set(without_cluster_on_gpu command monitor)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${file})
  file(STRINGS ${file} uses_cluster REGEX "^def test_.*\\(cluster|^ +cluster,")
  if(NOT uses_cluster)
    add_test(NAME e2e.${name} COMMAND ${pytest} ${file})
  else()
    add_test(NAME e2e.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/as-root ${pytest} ${file})
    # One cluster at a time, and first, so that the other tests fill the time in which it waits for Slurm.
    set_tests_properties(e2e.${name} PROPERTIES LABELS cluster RESOURCE_LOCK gpu COST 1000)
  endif()
  if(name IN_LIST need_quiet)
    set_tests_properties(e2e.${name} PROPERTIES RUN_SERIAL ON COST 2000)
  elseif(name IN_LIST without_cluster_on_gpu)
    set_tests_properties(e2e.${name} PROPERTIES RESOURCE_LOCK gpu)
  endif()
  set_tests_properties(e2e.${name} PROPERTIES TIMEOUT 1200 ENVIRONMENT
    "SANITY_BUILD_DIR=${PROJECT_BINARY_DIR};SANITY_CLUSTER_DIR=/var/tmp/sanity-check-test-${build_id}")
endforeach()
