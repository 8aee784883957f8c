if(NOT SANITY_GPU_CHECKS)
  return()
endif()

sanity_library(sanity_kernels *.cu training/*.cu)
sanity_library(sanity_hopper_kernels hopper/*.cu)
foreach(target sanity_kernels sanity_hopper_kernels)
  target_link_libraries(${target} PUBLIC CUDA::cudart_static)
  target_compile_options(${target} PRIVATE --expt-relaxed-constexpr --extended-lambda -Xcompiler=-Wall,-Wextra
                                           $<$<BOOL:${SANITY_WERROR}>:--Werror=all-warnings>)
endforeach()
target_link_libraries(sanity_kernels PUBLIC sanity_hopper_kernels)
# CMake before 3.26 does not know this architecture by name.
set_target_properties(sanity_hopper_kernels PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(sanity_hopper_kernels PRIVATE -gencode=arch=compute_90a,code=sm_90a)
