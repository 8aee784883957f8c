#include "core/assess.hpp"

namespace sanity {

Assessment assess_gpu(const Measurement& /*measurement*/, const Circumstances& /*circumstances*/) {
  return {};
}

}  // namespace sanity
