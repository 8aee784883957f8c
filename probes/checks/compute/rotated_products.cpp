#include "probes/checks/compute/rotated_products.hpp"

#include <fmt/format.h>

#include "probes/checks/compute/number_names.hpp"

namespace sanity::probes {
namespace {

ProductShape shape_of(const RotatedProduct& rotated) {
  const RotatedShape& shape = rotated.shape;
  const auto matrix = [](int rows, int columns, kernels::NumberType type, bool transposed) {
    return MatrixShape{transposed ? columns : rows, transposed ? rows : columns, type, 0, rows * columns, transposed};
  };
  return {matrix(shape.rows, shape.depth, rotated.types.left, rotated.left_transposed),
          matrix(shape.depth, shape.columns, rotated.types.right, rotated.right_transposed),
          matrix(shape.rows, shape.columns, rotated.types.product, false), shape.stacked};
}

}  // namespace

std::vector<PlannedRotation> plan_rotated_products(const WorkOrder& order, const Gpu& gpu, Seed seed, bool all,
                                                   const ProductMemory& memory) {
  gpu.make_current();
  const auto past = order.types_tested.find(gpu.device().uuid);
  const Cublas cublas = open_cublas();
  std::vector<PlannedRotation> planned;
  for (const RotatedProduct& rotated :
       plan_rotation(seed, gpu.capability(), past == order.types_tested.end() ? TypeCounts() : past->second)) {
    const auto plan = Matmul::offered(cublas, shape_of(rotated), memory.workspace, rotated.algorithm);
    if (plan) planned.push_back({rotated, {*plan, memory.left, memory.right, memory.result}});
    if (plan && !all) break;
  }
  return planned;
}

ExactTest test_of(const PlannedRotation& planned, const ExactProducts& exact, const Probe& probe,
                  const DrillEffect& effect) {
  const std::string type(name_of(planned.rotated.type));
  const std::string shape(planned.rotated.shape.name);
  ExactTest test = exact.test_of(probe, planned.product, fmt::format("the {} {} product", shape, type), effect);
  test.covers = {.types = {type}, .shapes = {shape}, .algorithms = {type + " " + planned.product.plan.algorithm()}};
  return test;
}

}  // namespace sanity::probes
