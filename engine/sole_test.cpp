#include "engine/sole_test.hpp"

#include <system_error>

namespace sanity::engine {

std::optional<SweepLock> take_from_sweep(const Config& config) {
  push_sweep_aside(config);
  try {
    return SweepLock(config);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::operation_would_block) throw;
    return std::nullopt;
  }
}

}  // namespace sanity::engine
