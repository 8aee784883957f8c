// Which products besides the timed one a run tests. The GPU's past chooses the type, and the seed all else.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/model/seed.hpp"
#include "kernels/exact_inputs.hpp"

namespace sanity::probes {

struct RotatedShape {
  std::string_view name;
  int rows;
  int columns;
  int depth;
  int stacked = 1;
};

// No matrix of any shape has more.
constexpr std::size_t most_rotated_elements = std::size_t{1} << 24U;

struct RotatedProduct {
  kernels::NumberType type;
  kernels::ProductTypes types;
  RotatedShape shape;
  bool left_transposed;
  bool right_transposed;
  int algorithm;  // its rank among those that the library offers
};

using TypeCounts = std::map<std::string, std::int64_t>;  // by name

// One for each type that a GPU of this compute capability has, as in 89 for Ada. That which is due comes first: the
// type that has been tested least often, or among several such the one that the seed picks.
std::vector<RotatedProduct> plan_rotation(Seed seed, int capability, const TypeCounts& tested);

}  // namespace sanity::probes
