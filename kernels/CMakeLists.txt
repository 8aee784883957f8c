if(NOT SANITY_GPU_CHECKS)
  return()
endif()

sanity_library(sanity_kernels *.cu training/*.cu)
target_link_libraries(sanity_kernels PUBLIC CUDA::cudart_static)
target_compile_options(sanity_kernels PRIVATE --expt-relaxed-constexpr --extended-lambda -Xcompiler=-Wall,-Wextra
                                              $<$<BOOL:${SANITY_WERROR}>:--Werror=all-warnings>)
