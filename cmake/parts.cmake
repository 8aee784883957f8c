# Finds the libraries. The gate needs the first few; each part after them is left out if one of its own is missing.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(SQLite3 3.24 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(libconfig REQUIRED IMPORTED_TARGET libconfig++)
pkg_check_modules(libcurl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(ibverbs REQUIRED libibverbs)
# Not by pkg-config, which would want libxml2's headers too.
find_path(SANITY_HWLOC_DIR hwloc.h REQUIRED)
find_library(SANITY_HWLOC hwloc REQUIRED)

set(parts mpi cpu pages monitor daemon tests)
set(SANITY_WITHOUT "" CACHE STRING "Parts to leave out although their libraries are there, from: ${parts}")
string(TOLOWER "${SANITY_WITHOUT}" unwanted)
string(REGEX MATCHALL "[^;, ]+" unwanted "${unwanted}")
foreach(part IN LISTS unwanted)
  if(NOT part IN_LIST parts)
    list(JOIN parts ", " choices)
    message(FATAL_ERROR "SANITY_WITHOUT names '${part}', which is no part. Choose from: ${choices}")
  endif()
endforeach()

# sanity_part(NAME LOSS [VARIABLE LIBRARY]...) sets SANITY_HAS_NAME if all the variables are true.
function(sanity_part name loss)
  set(missing)
  while(ARGN)
    list(POP_FRONT ARGN found library)
    if(NOT ${found})
      list(APPEND missing ${library})
    endif()
  endwhile()
  string(TOUPPER SANITY_HAS_${name} result)
  set(${result} OFF PARENT_SCOPE)
  if(name IN_LIST unwanted)
    message(NOTICE "Leaving out ${loss}: SANITY_WITHOUT names ${name}")
  elseif(missing)
    list(JOIN missing ", no " missing)
    message(NOTICE "Leaving out ${loss}: found no ${missing}")
  else()
    set(${result} ON PARENT_SCOPE)
  endif()
endfunction()

if(NOT mpi IN_LIST unwanted)
  find_package(MPI QUIET COMPONENTS C)
endif()
sanity_part(mpi "MPI, so the nodes of a job find each other over TCP" MPI_C_FOUND MPI)

# RHEL's OpenBLAS has no file for pkg-config.
pkg_check_modules(openblas QUIET openblas)
find_path(SANITY_OPENBLAS_DIR openblas_config.h HINTS ${openblas_INCLUDE_DIRS} PATH_SUFFIXES openblas)
find_library(SANITY_OPENBLAS openblas HINTS ${openblas_LIBRARY_DIRS})
sanity_part(cpu "the CPU device, so a job without GPUs gets the passive checks alone"
            SANITY_OPENBLAS_DIR openblas_config.h SANITY_OPENBLAS OpenBLAS)

find_file(SANITY_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js DOC "Chart.js 3.9, as one script"
          NO_CMAKE_FIND_ROOT_PATH)
sanity_part(pages "the HTML pages" SANITY_CHART_JS Chart.js)

pkg_check_modules(prometheus QUIET IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(microhttpd QUIET IMPORTED_TARGET libmicrohttpd)
# Debian builds cpp-httplib as a library, and others ship its one header.
pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
find_path(SANITY_HTTPLIB_DIR httplib.h HINTS ${httplib_INCLUDE_DIRS})
sanity_part(monitor "the exporter, the dashboard and diagnose" prometheus_FOUND prometheus-cpp
            microhttpd_FOUND libmicrohttpd SANITY_HTTPLIB_DIR cpp-httplib)

pkg_check_modules(zmq QUIET IMPORTED_TARGET libzmq)
pkg_check_modules(sodium QUIET IMPORTED_TARGET libsodium)
pkg_check_modules(libdw QUIET IMPORTED_TARGET libdw libelf)
find_path(SANITY_ZMQ_HPP_DIR zmq.hpp)
find_path(SANITY_MUNGE_DIR munge.h)
find_library(SANITY_MUNGE munge)
sanity_part(daemon "sanity-checkd, so no running job is watched" zmq_FOUND ZeroMQ SANITY_ZMQ_HPP_DIR cppzmq
            sodium_FOUND libsodium libdw_FOUND libdw SANITY_MUNGE_DIR munge.h SANITY_MUNGE libmunge)

if(BUILD_TESTING)
  find_package(GTest QUIET)
  find_package(rapidcheck QUIET)
  find_program(SANITY_PYTEST NAMES pytest-3 pytest)
  # Nearly every test runs a check on the CPU, or a cluster with the daemon.
  sanity_part(tests "the tests and benchmarks" GTest_FOUND GoogleTest rapidcheck_FOUND RapidCheck SANITY_PYTEST pytest
              SANITY_HAS_CPU "CPU device" SANITY_HAS_DAEMON daemon)
endif()
