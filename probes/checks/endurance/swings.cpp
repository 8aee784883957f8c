#include "probes/checks/endurance/swings.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <thread>

namespace sanity::probes {
namespace {

struct SwingTrain {
  int period_ms;
  int count;
};

// From faster than a GPU's power controller, which steps in after some 30 ms, to as slow as a step of training.
constexpr auto swing_round = std::to_array<SwingTrain>({{10, 20}, {50, 6}, {250, 2}, {1000, 1}});
constexpr double swing_round_seconds = 2;
constexpr double burn_seconds_for_each_round = 30;
constexpr double most_swing_rounds = 150;
// A shorter burn needs all of its time for a rate that means something.
constexpr double shortest_burn_with_swings = 2;

// Two products under way leave no gap. More could not be called back when the load is to fall.
constexpr int swing_queue = 2;

// Runs one product, and more for as long as `fits` says so of one that would wait behind this many.
void load_while(const SwingingDevice& device, const std::function<bool(int ahead)>& fits) {
  device.start_product();
  for (int queued = 1;; --queued) {
    for (; queued < std::min(device.queue, swing_queue) && fits(queued); ++queued) device.start_product();
    if (queued == 0) return;
    device.finish_product();
  }
}

}  // namespace

double seconds_of_swings(double burn_seconds) {
  if (burn_seconds < shortest_burn_with_swings) return 0;
  const double rounds = std::clamp(std::floor(burn_seconds / burn_seconds_for_each_round), 1.0, most_swing_rounds);
  return std::min(burn_seconds / 4, rounds * swing_round_seconds);
}

std::vector<Swing> plan_swings(double seconds) {
  std::vector<Swing> plan;
  const auto length_ms = std::llround(1000 * seconds);
  int begin_ms = 0;
  const auto add = [&](const SwingTrain& train) {
    for (int made = 0; made < train.count && begin_ms + train.period_ms <= length_ms; ++made) {
      plan.push_back({begin_ms / 1e3, (begin_ms + train.period_ms / 2.0) / 1e3, (begin_ms + train.period_ms) / 1e3});
      begin_ms += train.period_ms;
    }
  };
  while (begin_ms + swing_round.front().period_ms <= length_ms) std::ranges::for_each(swing_round, add);
  return plan;
}

std::optional<double> SwingStart::ask(int position, double now) {
  const std::scoped_lock lock(mutex_);
  awaited_.erase(position);
  if (!first_asked_) first_asked_ = now;
  if (!start_ && (awaited_.empty() || now - *first_asked_ >= patience_seconds)) start_ = now;
  return start_;
}

void SwingStart::drop_out(int position) {
  const std::scoped_lock lock(mutex_);
  awaited_.erase(position);
}

int make_swings(const SwingingDevice& device, SwingStart& start, const std::vector<Swing>& plan) {
  const auto origin = [&] { return start.ask(device.position, device.now()); };
  std::optional<double> zero = origin();
  while (!zero) {
    load_while(device, [&](int /*ahead*/) { return !origin(); });
    zero = origin();
  }

  int made = 0;
  for (const Swing& swing : plan) {
    const auto now = [&] { return device.now() - *zero; };
    if (now() >= swing.end) continue;
    if (now() <= (swing.begin + swing.rise) / 2) ++made;
    device.sleep_until(*zero + swing.rise);
    // The load falls at the end of the product that is nearest to the plan's.
    load_while(device, [&](int ahead) { return now() + (ahead + 0.5) * device.product_seconds <= swing.end; });
  }
  return made;
}

double monotonic_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void sleep_until_monotonic(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds - monotonic_seconds()));
}

}  // namespace sanity::probes
