find_path(NVML_INCLUDE_DIR nvml.h HINTS ${PROJECT_SOURCE_DIR}/build/deps/include /usr/local/cuda/include)

sanity_library(sanity_worker workers/probe.cpp workers/serve.cpp)
target_link_libraries(sanity_worker PUBLIC sanity_protocol)

sanity_library(sanity_socket transport/socket.cpp)
target_link_libraries(sanity_socket PUBLIC sanity_base)
sanity_library(sanity_transport transport/*.cpp)
target_link_libraries(sanity_transport PUBLIC sanity_worker sanity_socket PRIVATE ${CMAKE_DL_LIBS})

if(SANITY_HAS_MPI)
  add_library(sanity-mpi-1 MODULE transport/mpi/bridge.c)
  target_link_libraries(sanity-mpi-1 PRIVATE MPI::MPI_C)
  set_target_properties(sanity-mpi-1 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SANITY_LIB}
                                                BUILD_WITH_INSTALL_RPATH ON)
  add_dependencies(sanity-check-programs sanity-mpi-1)
  install(TARGETS sanity-mpi-1 LIBRARY DESTINATION ${SANITY_LIB} COMPONENT node)
else()
  install(DIRECTORY transport/mpi DESTINATION share/sanity-check USE_SOURCE_PERMISSIONS COMPONENT node)
endif()

foreach(folder devices checks workers)
  add_subdirectory(${folder})
endforeach()
