if(NOT SANITY_GPU_CHECKS)
  return()
endif()

sanity_library(sanity_kernels digest.cu exam.cu faults.cu matrix.cu relay.cu summands.cu words.cu)
target_link_libraries(sanity_kernels PUBLIC CUDA::cudart_static)
target_compile_options(sanity_kernels PRIVATE --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra
                                              $<$<BOOL:${SANITY_WERROR}>:--Werror=all-warnings>)
