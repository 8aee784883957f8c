add_executable(other-methods other_methods.cpp repeated_products.cu)
target_link_libraries(other-methods PRIVATE sanity_compute_cuda)
target_compile_options(other-methods PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

add_library(planter MODULE planter.cu)
target_link_libraries(planter PRIVATE CUDA::cudart_static CUDA::cublasLt ${CMAKE_DL_LIBS})
