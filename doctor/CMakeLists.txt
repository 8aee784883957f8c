file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/describe.cpp$")
sanity_library(sanity_doctor ${sources})
target_link_libraries(sanity_doctor PUBLIC sanity_prolog PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(sanity_doctor PRIVATE SANITY_VERSION="${PROJECT_VERSION}")

sanity_program(describe ${SANITY_LIBEXEC} describe.cpp)
target_link_libraries(describe PRIVATE sanity_doctor)
