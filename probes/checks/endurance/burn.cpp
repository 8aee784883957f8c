#include "probes/checks/endurance/burn.hpp"

#include <unistd.h>

#include <chrono>
#include <future>

#include <fmt/format.h>

#include "probes/checks/compute/round_drills.hpp"
#include "probes/checks/endurance/curve_figures.hpp"

namespace sanity::probes {
namespace {

constexpr std::int64_t default_burn_seconds = 60;
constexpr double sample_seconds = 0.5;
// A pattern then lies in hot memory for two seconds, and costs the products a fortieth of the time.
constexpr int samples_per_pattern = 4;

void insist(const std::optional<std::string>& error, const std::string& when = "") {
  if (error) throw ProbeFailure(Outcome::wrong, *error + when);
}

class DeviceBurner {
 public:
  DeviceBurner(Probe& probe, BurnLoad& load, int position, Heartbeat& heartbeat)
      : probe_(probe),
        load_(load),
        multiplier_(load.multiplier()),
        heartbeat_(heartbeat),
        planned_(static_cast<double>(probe.setting("burn.seconds", default_burn_seconds))),
        steady_(planned_ - (heartbeat.swing_start ? seconds_of_swings(planned_) : 0)),
        position_(position),
        // They strike early, so that they do in a burn of any length.
        gemm_drills_(probe, position, 16),
        memory_drills_(probe, position, "slow-memory", "wrong-memory", 1),
        recorder_(planned_) {}

  void run() {
    probe_.result.workload = multiplier_.workload();
    exact_tests_ = prove_kernels(probe_, multiplier_, Rotate::all_types, gemm_drills_.always());
    if (exact_tests_.empty()) end_probe();
    multiplier_.load_reals(data_of(seed_, 0));
    insist(load_.replace_pattern({seed_, 0}, {}));
    heartbeat_.loaded = true;
    heartbeat_.held.wait(true);

    begun_ = std::chrono::steady_clock::now();
    bool last = false;
    std::future<CurvePoint> sensing;
    for (int sample = 1; !last; ++sample) {
      if (!sensing.valid()) sensing = std::async(std::launch::async, [this] { return load_.sense(); });
      const double until = std::min(elapsed() + sample_seconds, steady_);
      last = steady_ - until < sample_seconds / 2;
      const bool pattern_due = last || sample % samples_per_pattern == 0;
      const double tflops = multiply_until(last ? steady_ : until, pattern_due);
      const double gb_per_s = pattern_due ? stir_memory() : NAN;
      if (pattern_due) change_data();

      // To wait for a slow driver would let the queue run dry, and its products count for the next sample.
      const double end = elapsed();
      const bool sensed = last || sensing.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      CurvePoint point = sensed ? sensing.get() : CurvePoint();
      point.set(Channel::seconds, end);
      point.set(Channel::tflops, tflops);
      point.set(Channel::memory_gb_per_s, gb_per_s);
      stream(recorder_.add(point));
    }
    stream(recorder_.finish());
    const int swings = steady_ < planned_ ? swing() : 0;

    probe_.result.figures = figures_of_burn(recorder_.curve());
    probe_.result.figures["products"] = static_cast<double>(finished_);
    probe_.result.figures["load_swings"] = swings;
    probe_.result.figures["memory_bytes"] = static_cast<double>(load_.memory_bytes());
    probe_.verified();
  }

 private:
  double elapsed() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - begun_).count(); }
  [[noreturn]] void end_probe() const { throw ProbeFailure(probe_.result.outcome, probe_.result.detail); }
  std::string so_far() const { return fmt::format(", after {:.0f} s", elapsed()); }

  void start_product() {
    multiplier_.start(started_ % 2 == 1, gemm_drills_.at(started_));
    ++started_;
  }

  // The swings are one last point of the curve, which holds nothing but the errors that ECC has counted.
  int swing() {
    const SwingingDevice device{.position = position_,
                                .queue = multiplier_.plan().queue,
                                .product_seconds = elapsed() / static_cast<double>(finished_),
                                .start_product = [this] { start_product(); },
                                .finish_product = [this] { finish_product(); },
                                .now = monotonic_seconds,
                                .sleep_until = sleep_until_monotonic};
    const int swings = make_swings(device, *heartbeat_.swing_start, plan_swings(planned_ - steady_));
    stir_memory();
    const double end = recorder_.curve().back()[Channel::seconds] + planned_ - steady_;
    stream(recorder_.add(point_of_swings(load_.sense(), end)));
    stream(recorder_.finish());
    return swings;
  }

  // The rate includes the verifying, and any gap between products.
  double multiply_until(double seconds, bool empty_the_queue) {
    const GemmPlan plan = multiplier_.plan();
    const double begin = load_.seconds();
    const std::int64_t before = finished_;
    do {
      while (started_ < finished_ + plan.queue) start_product();
      finish_product();
    } while (elapsed() < seconds || finished_ < 3);
    while (empty_the_queue && finished_ < started_) finish_product();
    return 2 * std::pow(plan.size, 3) * static_cast<double>(finished_ - before) / (load_.seconds() - begin) / 1e12;
  }

  // A·B and B·A alternate in one place, so what a product failed to write differs from what it should have written.
  void finish_product() {
    const std::uint64_t digest = multiplier_.finish().digest;
    std::uint64_t& expected = digests_.at(finished_ % 2);
    if (finished_ < data_since_ + 2) expected = digest;
    heartbeat_.products = ++finished_;
    if (finished_ == 2) probe_.result.seeded_digest = digest_text(digests_[0], digests_[1]);
    if (finished_ == data_since_ + 2 && digests_[0] == digests_[1]) insist("two different products gave the same bits");
    if (digest == expected) return;
    note_unrepeated(probe_.result,
                    fmt::format("product {} differs from the first of the same inputs{}", finished_, so_far()));
    end_probe();
  }

  // With no product under way. The hot device takes the exact tests in turn, and the next products get new inputs.
  void change_data() {
    if (!passes(exact_tests_.at(changes_ % exact_tests_.size()), data_of(seed_, 2 * changes_ + 2), probe_.result)) {
      probe_.result.detail += so_far();
      end_probe();
    }
    multiplier_.load_reals(data_of(seed_, 2 * changes_++ + 3));
    data_since_ = finished_;
  }

  double stir_memory() {
    const DrillEffect effect = memory_drills_.at(0);
    const double begin = load_.seconds();
    for (int repeat = 0; repeat < effect.repeats; ++repeat) {
      insist(load_.replace_pattern({seed_, ++patterns_}, effect), " in memory" + so_far());
    }
    return 2 * static_cast<double>(load_.memory_bytes()) / (load_.seconds() - begin) / 1e9;
  }

  void stream(const std::optional<CurvePoint>& point) const {
    if (point && !stream_line(probe_.order(), encode_point(probe_.result.device.label, *point))) {
      throw std::runtime_error("nobody reads the burn's curve");
    }
  }

  Probe& probe_;
  BurnLoad& load_;
  Multiplier& multiplier_;
  Heartbeat& heartbeat_;
  double planned_;
  double steady_;  // the part of it before the swings
  int position_;
  GemmDrills gemm_drills_;
  RoundDrills memory_drills_;
  CurveRecorder recorder_;
  std::chrono::steady_clock::time_point begun_;
  Seed seed_ = probe_.take_seed();
  std::vector<ExactTest> exact_tests_;
  std::uint64_t changes_ = 0;
  std::int64_t data_since_ = 0;  // the first product of the present inputs
  std::array<std::uint64_t, 2> digests_{};
  std::int64_t started_ = 0;
  std::int64_t finished_ = 0;
  std::uint64_t patterns_ = 0;
};

}  // namespace

// A pipe takes a line this short whole, so the devices' lines do not mix.
bool stream_line(const WorkOrder& order, const std::string& line) {
  return !order.settings.contains(stream_curve_setting) || write(curve_fd, (line + "\n").data(), line.size() + 1) >= 0;
}

void burn_device(Probe& probe, BurnLoad& load, int position, Heartbeat& heartbeat) {
  DeviceBurner(probe, load, position, heartbeat).run();
}

}  // namespace sanity::probes
