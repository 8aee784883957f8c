#include "core/assess.hpp"

namespace sanity {

Assessment assess_nvlink(const Measurement& /*measurement*/, const Circumstances& /*circumstances*/) {
  return {};
}

}  // namespace sanity
