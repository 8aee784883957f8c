if(NOT SANITY_GPU_CHECKS)
  return()
endif()

sanity_library(sanity_kernels digest.cu exam.cu faults.cu matrix.cu relay.cu summands.cu words.cu
               training/columns.cu training/images.cu training/optimisers.cu training/rows.cu training/tokens.cu)
target_link_libraries(sanity_kernels PUBLIC CUDA::cudart_static)
target_compile_options(sanity_kernels PRIVATE --expt-relaxed-constexpr --extended-lambda -Xcompiler=-Wall,-Wextra
                                              $<$<BOOL:${SANITY_WERROR}>:--Werror=all-warnings>)
