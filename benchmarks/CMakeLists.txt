add_subdirectory(scale)
add_subdirectory(watch)

if(SANITY_GPU_CHECKS)
  add_subdirectory(corruption)

  add_executable(bare-gemm bare_gemm.cpp)
  target_link_libraries(bare-gemm PRIVATE sanity_kernels CUDA::cublasLt fmt::fmt)

  add_executable(disturbed-gemm disturbed_gemm.cpp)
  target_link_libraries(disturbed-gemm PRIVATE sanity_compute_cuda)

  add_executable(bare-copy bare_copy.cpp)
  target_link_libraries(bare-copy PRIVATE sanity_cuda)
endif()
