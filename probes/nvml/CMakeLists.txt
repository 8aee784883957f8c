find_path(NVML_INCLUDE_DIR nvml.h HINTS ${PROJECT_SOURCE_DIR}/build/deps/include /usr/local/cuda/include)

sanity_library(sanity_census ../programs/worker_nvml.cpp bus.cpp census.cpp)
target_link_libraries(sanity_census PUBLIC sanity_worker)

if(NVML_INCLUDE_DIR)
  sanity_library(sanity_nvml activity.cpp conditions.cpp inventory.cpp library.cpp)
  target_include_directories(sanity_nvml SYSTEM PUBLIC ${NVML_INCLUDE_DIR})
  target_link_libraries(sanity_nvml PUBLIC sanity_worker ${CMAKE_DL_LIBS})

  sanity_program(worker-nvml ${SANITY_LIBEXEC} driver.cpp health.cpp interview.cpp ownership.cpp)
  target_link_libraries(worker-nvml PRIVATE sanity_census sanity_nvml)
else()
  message(NOTICE "Found no nvml.h, so this build's check gpu only counts the GPUs on the PCI bus")
  sanity_program(worker-nvml ${SANITY_LIBEXEC} no_driver.cpp)
  target_link_libraries(worker-nvml PRIVATE sanity_census)
endif()
