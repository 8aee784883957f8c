#include "core/assess.hpp"

namespace sanity {

Assessment assess_transport(const Measurement& /*measurement*/, const Circumstances& /*circumstances*/) {
  return {};
}

}  // namespace sanity
