sanity_library(sanity_prolog agent.cpp bench.cpp confirm.cpp crew.cpp descriptor.cpp enforce.cpp gate.cpp gres.cpp
               job_output.cpp listener.cpp messages.cpp owner.cpp process.cpp prolog.cpp slurm.cpp supervisor.cpp
               warden.cpp)
target_link_libraries(sanity_prolog PUBLIC sanity_report)
target_compile_definitions(sanity_prolog PRIVATE SANITY_LIBEXEC="${SANITY_LIBEXEC}")

sanity_program(stage ${SANITY_LIBEXEC} stage.cpp)
target_link_libraries(stage PRIVATE sanity_prolog)

configure_file(prolog.sh ${PROJECT_BINARY_DIR}/${SANITY_LIBEXEC}/prolog COPYONLY)
install(PROGRAMS prolog.sh DESTINATION ${SANITY_LIBEXEC} RENAME prolog)
