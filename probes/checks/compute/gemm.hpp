// The check `gemm`, for any device.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "probes/checks/compute/exact_test.hpp"
#include "probes/workers/drill_effect.hpp"
#include "probes/workers/probe.hpp"

namespace sanity::probes {

struct TimedProduct {
  double seconds = 0;
  double seconds_with_verifying = 0;
  std::uint64_t digest = 0;
};

struct GemmPlan {
  int size = 0;  // of the square, row-major matrices
  int products = 0;
  int queue = 1;         // products that may be under way at once
  bool best_of = false;  // the figure is the fastest product's, not that of the window of gemm_window.hpp
};

// The device's side of the gemm check.
class Multiplier {
 public:
  virtual ~Multiplier() = default;

  virtual GemmPlan plan() const = 0;
  virtual std::string workload() const = 0;

  // Their tests overwrite A and B. The second gives each type of the rotation once, that which is due first. If it
  // throws, the next call goes on with the next type.
  virtual ExactTest timed_test(const DrillEffect& effect) = 0;
  virtual std::optional<ExactTest> next_rotated_test(const DrillEffect& /*effect*/) { return std::nullopt; }

  // `data` chooses them.
  virtual void load_reals(std::uint64_t data) = 0;
  // Begins A·B, or B·A, always into the same memory. `finish` waits for the oldest product under way.
  virtual void start(bool swapped, const DrillEffect& effect) = 0;
  virtual TimedProduct finish() = 0;
};

// The drills that act on a run of so many products.
class GemmDrills {
 public:
  GemmDrills(Probe& probe, int position, int products);

  const DrillEffect& always() const { return always_; }
  DrillEffect at(std::int64_t product) const;

 private:
  DrillEffect always_;
  int flipped_ = -1;
  BitFlip flip_;
  int stalled_ = -1;
  int stall_seconds_ = 0;
};

// A seed's data for each of a run's uses.
constexpr std::uint64_t data_of(Seed seed, std::uint64_t use) {
  return kernels::patterns::noise(seed, use);
}

// Of A·B and B·A.
std::string digest_text(std::uint64_t first, std::uint64_t swapped);

enum class Rotate : std::uint8_t { one_type, all_types };

// All that a device proves besides its repeated products: the exact tests, and the digest of the fixed data, which is
// noted. It returns the tests that passed, or none if it has ended the probe.
std::vector<ExactTest> prove_kernels(Probe& probe, Multiplier& multiplier, Rotate rotate, const DrillEffect& effect);

// Calls `queue`, which queues the first products, and lets them start when it sees fit.
using Starter = std::function<void(const std::function<void()>& queue)>;

// `position` is the device's among those under test, by which drills name it.
void check_gemm(
    Probe& probe, Multiplier& multiplier, int position,
    const Starter& starter = [](const std::function<void()>& queue) { queue(); });

class Gpu;
class NodeContext;
std::unique_ptr<Multiplier> make_gpu_multiplier(Probe& probe, const Gpu& gpu);
std::unique_ptr<Multiplier> make_host_multiplier(const Probe& probe);
void check_gemm_on_gpu(Probe& probe, Gpu& gpu, NodeContext& node_context);
void check_gemm_on_cpu(Probe& probe);

}  // namespace sanity::probes
