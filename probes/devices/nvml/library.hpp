// NVML is loaded on first use and symbol by symbol, so that neither its absence nor an older driver stops a worker.
#pragma once

#include <nvml.h>

#include <string>

namespace sanity::probes::nvml {

// NVML_SUCCESS once the library is loaded and initialised; otherwise why it is not.
nvmlReturn_t start();

void* find_symbol(const char* name);

// `Function` is the declaration's type in nvml.h, and `name` its versioned symbol.
template <typename Function, typename... Arguments>
nvmlReturn_t call(const char* name, Arguments... arguments) {
  if (const nvmlReturn_t status = start(); status != NVML_SUCCESS) return status;
  auto* function = reinterpret_cast<Function*>(find_symbol(name));
  return function != nullptr ? function(arguments...) : NVML_ERROR_FUNCTION_NOT_FOUND;
}

#define SANITY_NVML(function, ...) ::sanity::probes::nvml::call<decltype(function)>(#function, __VA_ARGS__)

std::string describe(nvmlReturn_t status);

}  // namespace sanity::probes::nvml
