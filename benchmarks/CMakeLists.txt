if(SANITY_GPU_CHECKS)
  add_executable(bare-gemm bare_gemm.cpp)
  target_link_libraries(bare-gemm PRIVATE sanity_kernels CUDA::cublasLt fmt::fmt)
endif()
