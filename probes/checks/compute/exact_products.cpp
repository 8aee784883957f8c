#include "probes/checks/compute/exact_products.hpp"

#include "core/protocol/burn_settings.hpp"
#include "kernels/exact_product.hpp"
#include "probes/checks/compute/spare_memory.hpp"

namespace sanity::probes {
namespace {

std::optional<Product> at_other_addresses(Product product, SpareMemory& memory) {
  const kernels::StoredProduct stored = stored_as(product);
  const auto take = [&](const kernels::StoredMatrix& matrix) {
    return matrix.elements == nullptr ? nullptr : memory.take(matrix.bytes());
  };
  product.left = take(stored.left);
  product.right = take(stored.right);
  product.blend.bias = take(stored.bias);
  product.result = take(stored.product);
  product.blend.addend = stored.addend.elements == stored.product.elements ? product.result : take(stored.addend);
  return memory.ran_out() ? std::nullopt : std::optional(product);
}

bool is_blended(const Product& product) {
  return product.blend.addend != nullptr || product.blend.bias != nullptr;
}

}  // namespace

ExactProducts::ExactProducts(const Gpu& gpu)
    : gpu_(gpu),
      table_(allocate_on_device<std::int64_t>(std::size_t{kernels::line_patterns} * kernels::line_patterns)) {}

ExactTest ExactProducts::test_of(const Probe& probe, const Product& product, std::string subject,
                                 const DrillEffect& effect) const {
  Product unscaled = product;
  unscaled.blend.scale = 1;
  const bool whole = is_blended(product) || kernels::format_of(product.plan.shape().left.type).is_integer();
  return {.subject = std::move(subject),
          .values = whole ? values_without_exponents() : all_values(),
          .elements = stored_as(product).product.count(),
          .run = [this, &probe, unscaled, effect](const ExactRun& wanted) -> std::optional<kernels::Mismatch> {
            // Taking and freeing memory can deadlock with an all-reduce.
            if (wanted.move == Move::to_other_addresses && probe.order().settings.contains(with_allreduces_setting))
              return std::nullopt;
            SpareMemory memory;
            const auto placed =
                wanted.move == Move::to_other_addresses ? at_other_addresses(unscaled, memory) : unscaled;
            return placed ? std::optional(run(probe, *placed, wanted, effect)) : std::nullopt;
          }};
}

kernels::Mismatch ExactProducts::run(const Probe& probe, const Product& product, const ExactRun& run,
                                     const DrillEffect& effect) const {
  constexpr const char* doing = "an exact product";
  const kernels::StoredProduct stored = stored_as(product);
  const kernels::ExactInputs inputs({stored.left.type, stored.right.type, stored.product.type}, stored.left.columns,
                                    run.values, run.data, is_blended(product));
  const bool moved = run.move == Move::to_other_sms;
  probe.on_device(doing);
  require(kernels::fill_exact_inputs(stored, inputs, moved, gpu_.stream()), doing);
  gpu_.finish(doing);
  // A product's first launch reads its kernel from the library's file, which is the host's work.
  probe.on_host("the loading of a kernel");
  multiply(gpu_, product, effect);
  probe.on_device(doing);
  require(kernels::compare_exact_product(stored, inputs, moved, table_.get(), mismatch_.get(), gpu_.stream()), doing);
  return gpu_.fetch(mismatch_.get(), 1, doing).front();
}

}  // namespace sanity::probes
