// For a build without cuDNN's headers.
#include "probes/checks/models/convolution.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {

struct Convolutions::State {};

Convolutions::Convolutions(const Gpu& /*gpu*/) {
  throw ProbeFailure(Outcome::not_applicable, "this build has no cuDNN");
}

Convolutions::~Convolutions() = default;

void Convolutions::run(const kernels::Convolution& /*convolution*/) {}

std::string Convolutions::describe() const {
  return {};
}

}  // namespace sanity::probes
