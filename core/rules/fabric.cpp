#include "core/assess.hpp"

namespace sanity {

Assessment assess_fabric(const Measurement& /*measurement*/, const Circumstances& /*circumstances*/) {
  return {};
}

}  // namespace sanity
