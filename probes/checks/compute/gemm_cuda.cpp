#include <algorithm>
#include <array>
#include <numeric>

#include <fmt/format.h>

#include "kernels/digest.hpp"
#include "kernels/faults.hpp"
#include "kernels/matrix.hpp"
#include "kernels/number_names.hpp"
#include "probes/checks/compute/gemm.hpp"
#include "probes/checks/compute/gemm_window.hpp"
#include "probes/checks/compute/node_context.hpp"
#include "probes/checks/compute/rotated_products.hpp"
#include "probes/devices/cuda/gpu.hpp"
#include "probes/devices/cuda/hold.hpp"
#include "probes/devices/cuda/matmul.hpp"

namespace sanity::probes {
namespace {

using kernels::patterns::Factor;
using kernels::patterns::Inputs;

constexpr int queue = gemm_window::queued;
constexpr int smallest_size = 1024;
static_assert(most_rotated_elements * sizeof(double) <= sizeof(std::uint16_t) * gemm_window::size * gemm_window::size);

int size_that_fits(Probe& probe) {
  std::size_t free = 0;
  std::size_t total = 0;
  require(cudaMemGetInfo(&free, &total), "allocation");
  // Three 16-bit matrices, and room for the library's kernels.
  const auto needed = [](std::size_t size) { return 6 * size * size + Matmul::workspace_bytes + (128U << 20U); };
  int size = gemm_window::size;
  while (size > smallest_size && needed(size) > free) size /= 2;
  if (size < gemm_window::size) probe.note_limit(fmt::format("free memory for {}^3 only", size));
  return size;
}

class CublasMultiplier : public Multiplier {
 public:
  CublasMultiplier(Probe& probe, const Gpu& gpu)
      : probe_(probe),
        gpu_(gpu),
        type_(gpu.half_type()),
        size_(size_that_fits(probe)),
        elements_(static_cast<std::size_t>(size_) * size_) {
    probe.on_host("the loading of cuBLASLt");
    timed_.emplace(size_, type_, type_, scratch_.get());
    // A product that was made smaller for want of memory leaves no room for the others.
    if (size_ == gemm_window::size)
      rotation_.emplace(probe, gpu, ProductMemory{a_.get(), b_.get(), product_.get(), scratch_.get()});
  }

  GemmPlan plan() const override { return {.size = size_, .products = gemm_window::products, .queue = queue}; }

  std::string workload() const override {
    return fmt::format("{} {}^3 on {} SMs, {}", name_of(type_), size_, gpu_.properties().multiProcessorCount,
                       timed_->describe());
  }

  void plan_ahead() {
    if (rotation_) rotation_->plan_ahead();
  }

  ExactTest timed_test(const DrillEffect& effect) override {
    return exact_.test_of(probe_, product_of(false), "the timed product", effect);
  }

  std::optional<ExactTest> next_rotated_test(const DrillEffect& effect) override {
    return rotation_ ? rotation_->next(exact_, effect) : std::nullopt;
  }

  void load_reals(std::uint64_t data) override {
    load(data);
    multiply(true, {});
    digest(0);
    probe_.on_device("a first product");
    gpu_.finish("a first product");
  }

  void start(bool swapped, const DrillEffect& effect) override {
    const std::size_t slot = started_++ % queue;
    std::ranges::fill(digest_parts(slot), 0);
    marks_.at(slot).begun.record(gpu_.stream());
    multiply(swapped, effect);
    marks_.at(slot).multiplied.record(gpu_.stream());
    digest(slot);
    marks_.at(slot).digested.record(gpu_.stream());
  }

  TimedProduct finish() override {
    const std::size_t slot = finished_++ % queue;
    const auto& [begun, multiplied, digested] = marks_.at(slot);
    require(cudaEventSynchronize(digested.get()), fmt::format("product {}", finished_));
    const auto parts = digest_parts(slot);
    return {multiplied.seconds_since(begun), digested.seconds_since(begun), std::reduce(parts.begin(), parts.end())};
  }

 private:
  struct Marks {
    Mark begun;
    Mark multiplied;
    Mark digested;
  };

  // A product's first launch reads its kernel from the library's file. That is the host's work, so it comes next,
  // with the device known to be idle.
  void load(std::uint64_t data) {
    constexpr const char* doing = "the filling of inputs";
    probe_.on_device(doing);
    require(kernels::fill_matrix(a_.get(), size_, type_, Inputs::reals, Factor::a, gpu_.stream(), data), doing);
    require(kernels::fill_matrix(b_.get(), size_, type_, Inputs::reals, Factor::b, gpu_.stream(), data), doing);
    gpu_.finish(doing);
    probe_.on_host("the loading of a kernel");
  }

  Product product_of(bool swapped) const {
    return {*timed_, (swapped ? b_ : a_).get(), (swapped ? a_ : b_).get(), product_.get()};
  }

  void multiply(bool swapped, const DrillEffect& effect) {
    const Product product = product_of(swapped);
    gpu_.stall(effect);
    if (effect.stretch > 1) require(kernels::note_time(began_.get(), gpu_.stream()), "a drill");
    for (int repeat = 0; repeat < effect.repeats; ++repeat)
      timed_->run(product.left, product.right, product.result, gpu_.stream());
    if (effect.stretch > 1) require(kernels::stretch(began_.get(), effect.stretch, gpu_.stream()), "a drill");
    corrupt(gpu_, product, effect);
  }

  void digest(std::size_t slot) {
    require(kernels::digest(product_.get(), elements_ * 2, digest_parts(slot).data(), gpu_.stream()), "a digest");
  }

  std::span<std::uint64_t> digest_parts(std::size_t slot) const {
    return {digests_.get() + slot * kernels::digest_parts, kernels::digest_parts};
  }

  const Probe& probe_;
  const Gpu& gpu_;
  kernels::NumberType type_;
  int size_;
  std::size_t elements_;
  PinnedMemory<std::uint64_t> digests_ = allocate_pinned<std::uint64_t>(std::size_t{queue} * kernels::digest_parts);
  DeviceMemory<std::uint16_t> a_ = allocate_on_device<std::uint16_t>(elements_);
  DeviceMemory<std::uint16_t> b_ = allocate_on_device<std::uint16_t>(elements_);
  DeviceMemory<std::uint16_t> product_ = allocate_on_device<std::uint16_t>(elements_);
  DeviceMemory<std::byte> scratch_ = allocate_on_device<std::byte>(Matmul::workspace_bytes);
  DeviceMemory<std::int64_t> began_ = allocate_on_device<std::int64_t>(1);
  std::array<Marks, queue> marks_;
  std::optional<Matmul> timed_;
  ExactProducts exact_{gpu_};
  std::optional<RotatedProducts> rotation_;
  std::size_t started_ = 0;
  std::size_t finished_ = 0;
};

void meet(Barrier<int>& barrier, const Probe& probe, int position) {
  barrier.attend(
      position, position, [&] { probe.on_host("the wait for the other GPUs"); }, [](const std::vector<int>&) {});
}

}  // namespace

std::unique_ptr<Multiplier> make_gpu_multiplier(Probe& probe, const Gpu& gpu) {
  return std::make_unique<CublasMultiplier>(probe, gpu);
}

// The threads of a node's GPUs share the driver's locks. So none queues its window until all have done with contexts
// and allocations, and none starts it until all have queued theirs.
void check_gemm_on_gpu(Probe& probe, Gpu& gpu, NodeContext& node_context) {
  probe.on_device("allocation");
  CublasMultiplier multiplier(probe, gpu);
  Hold hold;
  check_gemm(probe, multiplier, gpu.position(), [&](const std::function<void()>& queue_window) {
    gpu.await_others(probe, [&] { meet(node_context.gemm_ready, probe, gpu.position()); });
    hold.begin(2 * NodeContext::time_to_queue);
    hold.add(gpu.stream());
    queue_window();
    // Copies of one GPU run their windows in turn.
    if (!gpu.is_copy()) meet(node_context.gemm_queued, probe, gpu.position());
    hold.release();
    multiplier.plan_ahead();
  });
}

}  // namespace sanity::probes
