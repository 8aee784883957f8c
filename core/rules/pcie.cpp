#include "core/assess.hpp"

namespace sanity {

Assessment assess_pcie(const Measurement& /*measurement*/, const Circumstances& /*circumstances*/) {
  return {};
}

}  // namespace sanity
