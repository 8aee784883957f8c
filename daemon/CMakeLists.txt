if(NOT SANITY_HAS_DAEMON)
  return()
endif()

sanity_sources(with_nvml nvml_events.cpp)
if(TARGET sanity_nvml)
  sanity_program(daemon-nvml ${SANITY_LIBEXEC} ${with_nvml})
  target_link_libraries(daemon-nvml PRIVATE sanity_nvml)
endif()

add_subdirectory(signs)

# The program that watches the hardware has nothing that the network can reach.
sanity_program(sanity-checkd bin main.cpp)
sanity_program(daemon-peers ${SANITY_LIBEXEC} peers.cpp)
sanity_program(launch ${SANITY_LIBEXEC} launch.cpp)
sanity_program(daemon-ranks ${SANITY_LIBEXEC} ranks/main.cpp)
sanity_program(daemon-gather ${SANITY_LIBEXEC} gather/main.cpp)

sanity_library(sanity_daemon *.cpp)
target_link_libraries(sanity_daemon PUBLIC sanity_store sanity_slurm)
sanity_library(sanity_link link/*.cpp)
target_include_directories(sanity_link SYSTEM PUBLIC ${SANITY_ZMQ_HPP_DIR} PRIVATE ${SANITY_MUNGE_DIR})
target_link_libraries(sanity_link PUBLIC sanity_core PkgConfig::zmq PRIVATE PkgConfig::sodium ${SANITY_MUNGE})
sanity_library(sanity_gather gather/*.cpp ranks/*.cpp)
target_link_libraries(sanity_gather PUBLIC sanity_watching sanity_daemon sanity_link Threads::Threads)

target_link_libraries(daemon-ranks PRIVATE sanity_gather)
target_link_libraries(daemon-gather PRIVATE sanity_gather sanity_watch_text)
target_link_libraries(sanity-checkd PRIVATE sanity_daemon CLI11::CLI11)
target_compile_definitions(sanity-checkd PRIVATE SANITY_VERSION="${PROJECT_VERSION}")
target_link_libraries(daemon-peers PRIVATE sanity_daemon sanity_link)
target_link_libraries(launch PRIVATE sanity_slurm sanity_link)
