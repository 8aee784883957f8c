#include "core/assess.hpp"

namespace sanity {

Assessment assess_kernel_log(const Measurement& /*measurement*/, const Circumstances& /*circumstances*/) {
  return {};
}

}  // namespace sanity
