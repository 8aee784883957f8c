add_executable(fault-campaign fault_campaign.cpp repeated_products.cu)
target_link_libraries(fault-campaign PRIVATE sanity_compute_cuda)
target_compile_options(fault-campaign PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

add_library(planter MODULE planter.cu)
target_link_libraries(planter PRIVATE CUDA::cudart_static CUDA::cublasLt ${CMAKE_DL_LIBS})
