// A fault that is planted beneath the measurement, to prove that the check finds it.
#pragma once

#include <cstdint>
#include <string>

namespace sanity::inline core {

struct Drill {
  std::string kind;        // one of those that the catalogue lists
  int device = 0;          // position among the devices under test on the node
  double slowdown = 5;     // for the slow drills: how many times longer the work takes
  std::uint64_t seed = 0;  // chooses the product, the element and the bit that go wrong
};

}  // namespace sanity::inline core
