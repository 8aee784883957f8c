#include "probes/devices/cuda/product.hpp"

#include "kernels/faults.hpp"
#include "kernels/product_faults.hpp"

namespace sanity::probes {
namespace {

using kernels::NumberType;

kernels::StoredMatrix stored_matrix(const void* elements, const MatrixShape& shape, int stacked) {
  return {.elements = const_cast<void*>(elements),
          .type = shape.type,
          .rows = shape.transposed ? shape.columns : shape.rows,
          .columns = shape.transposed ? shape.rows : shape.columns,
          .by_columns = shape.transposed,
          .line_stride = shape.row_stride > 0 ? shape.row_stride : shape.columns,
          .stacked = stacked,
          .stack_stride = shape.stack_stride};
}

void flip_element(const Gpu& gpu, const kernels::StoredMatrix& result, BitFlip flip) {
  const std::size_t element = flip.element % result.count();
  const std::size_t line = element / result.columns;
  const std::size_t offset =
      result.offset_of(static_cast<int>(line / result.rows), static_cast<int>(line % result.rows),
                       static_cast<int>(element % result.columns));
  const int bits = kernels::format_of(result.type).bits;
  require(kernels::flip_bit(result.elements, offset * bits + flip.bit % bits, gpu.stream()), "a drill");
}

kernels::Instruction instruction_of(const Gpu& gpu, const Product& product) {
  const NumberType type = product.plan.shape().left.type;
  if (type == NumberType::fp32) return {kernels::Opcode::fma, type};
  return {gpu.properties().major == 9 && type != NumberType::fp64 ? kernels::Opcode::wgmma : kernels::Opcode::mma,
          type};
}

}  // namespace

bool provokes(const Gpu& gpu, const Product& product, const kernels::FaultModel& model) {
  const kernels::Instruction instruction = instruction_of(gpu, product);
  if (model.type != instruction.type) return false;
  if (model.site == kernels::FaultSite::some_kernels)
    return kernels::patterns::seed_from(product.plan.algorithm()) % 4 == 0;
  return model.site == kernels::FaultSite::library || model.lies_in(instruction);
}

kernels::StoredProduct stored_as(const Product& product) {
  const ProductShape& shape = product.plan.shape();
  return {.left = stored_matrix(product.left, shape.left, shape.stacked),
          .right = stored_matrix(product.right, shape.right, shape.stacked),
          .product = stored_matrix(product.result, shape.product, shape.stacked),
          .addend = stored_matrix(product.blend.addend, shape.product, shape.stacked),
          .bias = stored_matrix(product.blend.bias, {1, shape.product.columns, shape.product.type}, 1)};
}

void corrupt(const Gpu& gpu, const Product& product, const DrillEffect& effect) {
  if (effect.flip) flip_element(gpu, stored_as(product).product, *effect.flip);
  if (!effect.fault.active || !provokes(gpu, product, effect.fault.model)) return;
  // Each GPU has a thread of its own. The bad word is one of the first product's.
  thread_local const void* const address =
      static_cast<std::byte*>(product.result) + 8 * (kernels::patterns::noise(effect.fault.place, 3) % 65'536);
  require(kernels::strike_product(stored_as(product), instruction_of(gpu, product), gpu.armed(effect.fault), address,
                                  gpu.stream()),
          "a drill");
}

void multiply(const Gpu& gpu, const Product& product, const DrillEffect& effect) {
  product.plan.run(product.left, product.right, product.result, gpu.stream(), product.blend);
  corrupt(gpu, product, effect);
}

}  // namespace sanity::probes
