#include "probes/checks/compute/rotation.hpp"

#include "kernels/number_names.hpp"

namespace sanity::probes {
namespace {

using kernels::NumberType;

struct RotatedType {
  NumberType type;
  NumberType right;
  NumberType product;
  int since;  // the first compute capability that has it
};

constexpr auto rotated_types = std::to_array<RotatedType>({
    {NumberType::fp8_e4m3, NumberType::fp8_e4m3, NumberType::bf16, 89},
    // As in training, where only the gradients have this format. The library has no product of two such.
    {NumberType::fp8_e5m2, NumberType::fp8_e4m3, NumberType::bf16, 89},
    {NumberType::tf32, NumberType::tf32, NumberType::fp32, 80},
    {NumberType::fp16, NumberType::fp16, NumberType::fp16, 70},
    {NumberType::bf16, NumberType::bf16, NumberType::bf16, 80},
    {NumberType::int8, NumberType::int8, NumberType::int32, 75},
    {NumberType::fp32, NumberType::fp32, NumberType::fp32, 70},
    {NumberType::fp64, NumberType::fp64, NumberType::fp64, 70},
});

// A deep product is split along its sums, and a ragged one fills no whole number of tiles.
constexpr auto rotated_shapes = std::to_array<RotatedShape>({
    {"square", 4096, 4096, 1024},
    {"tall", 16384, 768, 1024},
    {"deep", 768, 1024, 16384},
    {"ragged", 3056, 5008, 1136},
    {"stacked", 512, 512, 256, 64},
});

constexpr int algorithms_tried = 4;

}  // namespace

std::vector<RotatedProduct> plan_rotation(Seed seed, int capability, const TypeCounts& tested) {
  const auto draw = [&](NumberType type, int what) {
    return kernels::patterns::noise(kernels::patterns::seed_from(name_of(type)) + what, seed);
  };
  std::vector<RotatedProduct> products;
  for (const RotatedType& row : rotated_types) {
    if (capability < row.since) continue;
    // The library multiplies bytes only where both factors are stored along the sums.
    const bool bytes = kernels::format_of(row.type).bits == 8;
    products.push_back({.type = row.type,
                        .types = {row.type, row.right, row.product},
                        .shape = rotated_shapes.at(draw(row.type, 0) % rotated_shapes.size()),
                        .left_transposed = !bytes && draw(row.type, 1) % 2 == 1,
                        .right_transposed = bytes || draw(row.type, 2) % 2 == 1,
                        .algorithm = static_cast<int>(draw(row.type, 3) % algorithms_tried)});
  }
  std::ranges::sort(products, {}, [&](const RotatedProduct& product) {
    const auto runs = tested.find(std::string(name_of(product.type)));
    return std::pair(runs == tested.end() ? 0 : runs->second, draw(product.type, 4));
  });
  return products;
}

}  // namespace sanity::probes
