#include "probes/checks/compute/rotated_products.hpp"

#include <fmt/format.h>

#include "kernels/number_names.hpp"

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

RotatedProducts::RotatedProducts(Probe& probe, const Gpu& gpu, const ProductMemory& memory)
    : probe_(probe), gpu_(gpu), memory_(memory) {
  const auto& tested = probe.order().types_tested;
  const auto past = tested.find(gpu.device().uuid);
  due_ = plan_rotation(probe.take_seed(), gpu.capability(), past == tested.end() ? TypeCounts() : past->second);
}

void RotatedProducts::plan_ahead() {
  if (planned_.valid() || taken_ == due_.size()) return;
  planned_ = std::async(std::launch::async, [this, rotated = due_[taken_]] {
    gpu_.make_current();
    return Matmul(open_cublas(), shape_of(rotated), memory_.workspace, rotated.algorithm);
  });
}

std::optional<ExactTest> RotatedProducts::next(const ExactProducts& exact, const DrillEffect& effect) {
  if (taken_ == due_.size()) return std::nullopt;
  plan_ahead();
  const RotatedProduct& rotated = due_[taken_++];
  const std::string type(name_of(rotated.type));
  const std::string shape(rotated.shape.name);
  probe_.on_host("the choice of a kernel");
  const Product product{planned_.get(), memory_.left, memory_.right, memory_.result};
  ExactTest test = exact.test_of(probe_, product, fmt::format("the {} {} product", shape, type), effect);
  test.covers = {.types = {type}, .shapes = {shape}, .algorithms = {type + " " + product.plan.algorithm()}};
  return test;
}

}  // namespace sanity::probes
