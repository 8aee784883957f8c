#include "probes/checks/models/cudnn.hpp"

#include <dlfcn.h>

#include <algorithm>

#include <fmt/format.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes::cudnn {

void* find_symbol(const char* name) {
  static const std::string file = fmt::format("libcudnn.so.{}", CUDNN_MAJOR);
  static void* const library = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) throw ProbeFailure(Outcome::checker_error, "cannot load " + file);
  return symbol;
}

void require(cudnnStatus_t status, std::string_view doing) {
  if (status != CUDNN_STATUS_SUCCESS) fail_in_library(SANITY_CUDNN(cudnnGetErrorString)(status), doing);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t made = nullptr;
  require(SANITY_CUDNN(cudnnBackendCreateDescriptor)(type, &made), "the planning of a convolution");
  owned_.reset(made, SANITY_CUDNN(cudnnBackendDestroyDescriptor));
}

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::int64_t count,
                            const void* values) {
  require(SANITY_CUDNN(cudnnBackendSetAttribute)(get(), name, type, count, values), "the planning of a convolution");
  return *this;
}

cudnnStatus_t Descriptor::try_to_finalize() const {
  return SANITY_CUDNN(cudnnBackendFinalize)(get());
}

std::size_t Descriptor::read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::size_t most,
                             void* values) const {
  std::int64_t count = 0;
  require(SANITY_CUDNN(cudnnBackendGetAttribute)(get(), name, type, static_cast<std::int64_t>(most), &count, values),
          "the choice of a convolution");
  return std::min<std::size_t>(count, most);
}

// The library fills in descriptors that its caller has made.
std::vector<Descriptor> Descriptor::parts(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                          std::size_t most) const {
  std::vector<Descriptor> found;
  std::vector<cudnnBackendDescriptor_t> handles(most);
  std::ranges::generate(handles, [&] { return found.emplace_back(type).get(); });
  const std::size_t count = read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles.data()));
  found.erase(found.begin() + static_cast<std::ptrdiff_t>(count), found.end());
  return found;
}

}  // namespace sanity::probes::cudnn
