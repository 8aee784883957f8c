#include "core/assess.hpp"

namespace sanity {

Assessment assess_host(const Measurement& /*measurement*/, const Circumstances& /*circumstances*/) {
  return {};
}

}  // namespace sanity
