# It must load in any container, so it needs the C library alone, and nothing of it later than glibc 2.17.
add_library(nccl-profiler-sanity MODULE counter.cpp process_memory.cpp profiler.cpp queue_table.cpp)
set_target_properties(nccl-profiler-sanity PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SANITY_LIB}
                                                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "")
target_include_directories(nccl-profiler-sanity PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(nccl-profiler-sanity PRIVATE -U_GLIBCXX_ASSERTIONS -fno-exceptions -fno-rtti)
# NCCL unloads it with its last communicator, and the memory must outlive that.
target_link_options(nccl-profiler-sanity PRIVATE -static-libgcc LINKER:-z,nodelete LINKER:-z,now
                                                 LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Some distributions pack relocations by default, in a way that only glibc 2.36 and later can load.
include(CheckLinkerFlag)
check_linker_flag(C LINKER:--fatal-warnings,-z,nopack-relative-relocs SANITY_CAN_UNPACK_RELOCATIONS)
if(SANITY_CAN_UNPACK_RELOCATIONS)
  target_link_libraries(nccl-profiler-sanity PRIVATE -Wl,-z,nopack-relative-relocs)
endif()
install(TARGETS nccl-profiler-sanity LIBRARY DESTINATION ${SANITY_LIB} COMPONENT node)
add_dependencies(sanity-check-programs nccl-profiler-sanity)

if(NOT SANITY_HAS_MPI)
  return()
endif()
# For the tests and scripts/demo, so it is not installed.
add_executable(stand-in-training stand_in/main.cpp stand_in/profiled_communicator.cpp)
set_target_properties(stand-in-training PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC}
                                                   BUILD_WITH_INSTALL_RPATH ON)
target_include_directories(stand-in-training PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(stand-in-training PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(stand-in-training PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})
add_dependencies(sanity-check-programs stand-in-training)
