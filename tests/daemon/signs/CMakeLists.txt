# For tests/e2e/test_rank_signs.py, whose Python processes have no sanitizer's library.
add_library(made-up-cuda MODULE made_up_cuda.cpp)
set_target_properties(made-up-cuda PROPERTIES CXX_VISIBILITY_PRESET default)
target_compile_options(made-up-cuda PRIVATE -fno-sanitize=all)
target_link_options(made-up-cuda PRIVATE -fno-sanitize=all)
target_link_libraries(made-up-cuda PRIVATE Threads::Threads)
