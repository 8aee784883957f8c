#include "probes/checks/models/exact_kernels.hpp"

#include <fmt/format.h>

#include "kernels/training/exact_convolution.hpp"
#include "probes/checks/compute/exact_products.hpp"
#include "probes/checks/compute/spare_memory.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

std::string subject_of(const Product& product) {
  const kernels::StoredProduct stored = stored_as(product);
  return fmt::format("the {} x {} x {} product", stored.product.rows, stored.product.columns, stored.left.columns);
}

std::string subject_of(const kernels::Convolution& convolution) {
  constexpr auto results = std::to_array<std::string_view>({"output", "input gradient", "filter gradient"});
  const kernels::ConvolutionShape& shape = convolution.shape;
  return fmt::format("the {0} of the {1} x {1} convolution from {2} to {3} channels",
                     results.at(static_cast<std::size_t>(convolution.unknown)), shape.window, shape.inputs,
                     shape.outputs);
}

class ExactConvolutions {
 public:
  ExactConvolutions(const Probe& probe, const Gpu& gpu, std::size_t largest_reference)
      : probe_(probe), gpu_(gpu), reference_(allocate_on_device<int>(largest_reference)) {}

  ExactTest test_of(const UsedConvolution& used) const {
    // All of its runs have small whole numbers, and differ only in their data.
    static constexpr std::array twice{kernels::Values::uniform, kernels::Values::uniform};
    return {.subject = subject_of(used.convolution),
            .values = twice,
            .elements = used.convolution.result_shape().size(),
            .run = [this, &used](const ExactRun& wanted) { return run(used, wanted); }};
  }

 private:
  std::optional<kernels::Mismatch> run(const UsedConvolution& used, const ExactRun& wanted) const {
    constexpr const char* doing = "an exact convolution";
    kernels::Convolution convolution = used.convolution;
    SpareMemory memory;
    if (wanted.move == Move::to_other_addresses) {
      const auto take = [&](kernels::Images tensor) {
        return static_cast<Bf16*>(memory.take(tensor.size() * sizeof(Bf16)));
      };
      convolution.x = take(convolution.shape.input());
      convolution.filter = take(convolution.shape.filter());
      convolution.y = take(convolution.shape.output());
      if (memory.ran_out()) return std::nullopt;
    }
    const bool moved = wanted.move == Move::to_other_sms;
    probe_.on_device(doing);
    require(kernels::fill_exact_convolution(convolution, wanted.data, moved, gpu_.stream()), doing);
    used.run(convolution);
    require(kernels::compare_exact_convolution(convolution, wanted.data, moved, reference_.get(), mismatch_.get(),
                                               gpu_.stream()),
            doing);
    return gpu_.fetch(mismatch_.get(), 1, doing).front();
  }

  const Probe& probe_;
  const Gpu& gpu_;
  DeviceMemory<int> reference_;
  DeviceMemory<kernels::Mismatch> mismatch_ = allocate_on_device<kernels::Mismatch>(1);
};

}  // namespace

void test_library_kernels(const Probe& probe, Workspace& workspace, Measurement& measurement) {
  const UsedKernels used = workspace.take_used_kernels();
  std::size_t largest_reference = 1;
  for (const auto& [key, each] : used.convolutions)
    largest_reference = std::max(largest_reference, kernels::reference_size(each.convolution));
  const ExactProducts products(workspace.gpu());
  const ExactConvolutions convolutions(probe, workspace.gpu(), largest_reference);

  std::vector<ExactTest> tests;
  tests.reserve(used.products.size() + used.convolutions.size());
  for (const auto& [key, product] : used.products)
    tests.push_back(products.test_of(probe, product, subject_of(product), workspace.drills().product));
  for (const auto& [key, each] : used.convolutions) tests.push_back(convolutions.test_of(each));
  for (std::size_t index = 0; index < tests.size(); ++index) {
    try {
      if (!passes(tests[index], kernels::patterns::noise(measurement.seed.value(), index), measurement)) return;
      ++measurement.figures["exact_kernels"];
    } catch (const ProbeFailure& failure) {
      if (failure.outcome != Outcome::checker_error) throw;
      // A kernel that cannot be judged is no pass, and hides no fault of another or of the training.
      if (measurement.outcome != Outcome::verified) continue;
      measurement.outcome = failure.outcome;
      measurement.detail = failure.what();
    }
  }
}

}  // namespace sanity::probes
