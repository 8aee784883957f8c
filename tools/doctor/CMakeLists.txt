sanity_program(describe ${SANITY_LIBEXEC} describe.cpp)
target_link_libraries(describe PRIVATE sanity_doctor)

sanity_library(sanity_doctor *.cpp)
target_compile_definitions(sanity_doctor PRIVATE SANITY_CUBLAS_MAJORS=${SANITY_CUBLAS_MAJORS}
                                                 SANITY_HAS_CPU=$<BOOL:${SANITY_HAS_CPU}>)
target_link_libraries(sanity_doctor PUBLIC sanity_engine PRIVATE PkgConfig::libconfig ${CMAKE_DL_LIBS})
