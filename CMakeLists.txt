cmake_minimum_required(VERSION 3.22)
project(sanity-check VERSION 0.2.0 LANGUAGES C CXX)

option(SANITY_WERROR "Treat compiler warnings as errors" OFF)
option(SANITY_CUDA "Build the GPU workers if a CUDA toolkit is found" ON)
option(SANITY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(BUILD_TESTING "Build the tests and benchmarks" ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of a file's time goes to the headers that all of them share, so a target's files are compiled and linted in
# batches. Their private names must therefore differ.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile each target's files in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

find_program(SANITY_CCACHE ccache)
if(SANITY_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${SANITY_CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${SANITY_CCACHE})
endif()

include(cmake/parts.cmake)
include(cmake/targets.cmake)
include(cmake/cuda.cmake)
include(cmake/slurm.cmake)

foreach(folder base core kernels probes store slurm report engine watch spank prolog tools daemon packaging)
  add_subdirectory(${folder})
endforeach()

include(cmake/demo.cmake)

if(SANITY_HAS_TESTS)
  enable_testing()
  include(GoogleTest)
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
