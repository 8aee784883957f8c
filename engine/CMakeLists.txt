sanity_library(sanity_engine *.cpp */*.cpp)
target_link_libraries(sanity_engine PUBLIC sanity_report sanity_slurm sanity_socket)
