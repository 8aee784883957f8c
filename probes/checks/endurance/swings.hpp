// The swings between idle and full load with which a burn ends. Coming last, they cannot cool what its figures measure.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

namespace sanity::probes {

// How much of a burn of this length goes to swings.
double seconds_of_swings(double burn_seconds);

// In seconds from the start of the first. The device idles until `rise`, and is loaded until `end`.
struct Swing {
  double begin = 0;
  double rise = 0;
  double end = 0;
};

// Rounds of ever longer periods, as far as they fit.
std::vector<Swing> plan_swings(double seconds);

// Settles when the swings begin, for devices that get there at different moments. Any thread may call it.
class SwingStart {
 public:
  // So long do the others wait for a device that is late. It then joins them where they are.
  static constexpr double patience_seconds = 10;

  explicit SwingStart(std::set<int> positions) : awaited_(std::move(positions)) {}

  // The device is ready. Returns the moment, the same for all, once no other is awaited.
  std::optional<double> ask(int position, double now);
  void drop_out(int position);

 private:
  std::mutex mutex_;
  std::set<int> awaited_;
  std::optional<double> first_asked_;
  std::optional<double> start_;
};

// A device with an empty queue, and the clock that it shares with the others.
struct SwingingDevice {
  int position = 0;
  int queue = 1;  // products that may be under way at once
  double product_seconds = 0;
  std::function<void()> start_product;
  std::function<void()> finish_product;  // waits for the oldest, and verifies it
  std::function<double()> now;
  std::function<void(double)> sleep_until;
};

// Keeps the device loaded until the others are ready, and then follows the plan. Returns how many swings it made: one
// whose pause was mostly taken by a product that ran over does not count.
int make_swings(const SwingingDevice& device, SwingStart& start, const std::vector<Swing>& plan);

// The real clock, for a SwingingDevice.
double monotonic_seconds();
void sleep_until_monotonic(double seconds);

}  // namespace sanity::probes
