add_library(plugin MODULE help.cpp hold.cpp node.cpp plugin.cpp spares.cpp srun.cpp stage.cpp submit.cpp watch.cpp)
set_target_properties(plugin PROPERTIES OUTPUT_NAME sanity-check PREFIX ""
                                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/slurm)
target_include_directories(plugin SYSTEM PRIVATE ${SLURM_INCLUDE_DIR})
target_compile_definitions(plugin PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}" SANITY_LIB="${SANITY_LIB}"
                                          SANITY_MULTIARCH="${CMAKE_LIBRARY_ARCHITECTURE}")
target_link_libraries(plugin PRIVATE sanity_catalogue Threads::Threads ${CMAKE_DL_LIBS})
# A required plugin that cannot load breaks every sbatch, srun and slurmd, so it needs the C library alone.
# It stays loaded, since a thread of its own may still be waiting when srun ends.
target_link_options(plugin PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:-z,nodelete
                                   LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(sanity-check-programs plugin)
install(TARGETS plugin LIBRARY DESTINATION lib/slurm)
