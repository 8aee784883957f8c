// cuDNN's graph interface, loaded at run time.
#pragma once

#include <cudnn_graph.h>

#include <vector>

#include "probes/devices/cuda/resources.hpp"

namespace sanity::probes::cudnn {

// Throws ProbeFailure if there is no cuDNN.
void* find_symbol(const char* name);
void require(cudnnStatus_t status, std::string_view doing);

#define SANITY_CUDNN(function) (reinterpret_cast<decltype(function)*>(::sanity::probes::cudnn::find_symbol(#function)))

class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return owned_.get(); }

  template <typename Value>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  std::initializer_list<Value> values) {
    return set(name, type, std::ssize(values), static_cast<const void*>(values.begin()));
  }
  Descriptor& set(cudnnBackendAttributeName_t name, std::initializer_list<std::int64_t> values) {
    return set(name, CUDNN_TYPE_INT64, values);
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& other) {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, {other.get()});
  }
  cudnnStatus_t try_to_finalize() const;
  void finalize() const { require(try_to_finalize(), "the planning of a convolution"); }

  // Each gives at most `most`, and none if the library has none to give.
  template <typename Value>
  std::vector<Value> values(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                            std::size_t most = 1) const {
    std::vector<Value> found(most);
    found.resize(read(name, type, most, found.data()));
    return found;
  }
  std::vector<Descriptor> parts(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                std::size_t most) const;

 private:
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::int64_t count,
                  const void* values);
  std::size_t read(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::size_t most,
                   void* values) const;

  std::shared_ptr<void> owned_;
};

}  // namespace sanity::probes::cudnn
