sanity_library(sanity_slurm *.cpp)
target_link_libraries(sanity_slurm PUBLIC sanity_core sanity_sysfs sanity_socket)
