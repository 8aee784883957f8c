// cuBLASLt, by name. It takes 50 ms to load, which a worker that only runs collectives need not spend.
#pragma once

#include <cublasLt.h>

namespace sanity::probes {

// Loads the release that this was built with, if the host has it. It does not start CUDA.
void preload_cublas();
// Throws ProbeFailure.
void* find_cublas_symbol(const char* name);

#define SANITY_CUBLAS(function)                                                                 \
  [] {                                                                                          \
    static auto* const by_name =                                                                \
        reinterpret_cast<decltype(function)*>(::sanity::probes::find_cublas_symbol(#function)); \
    return by_name;                                                                             \
  }()

}  // namespace sanity::probes
