#include "probes/checks/loopback/loopback.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "core/catalogue/gpu_models.hpp"
#include "probes/devices/cuda/placement.hpp"
#include "probes/devices/sysfs/pcie_path.hpp"
#include "probes/devices/verbs/loop.hpp"
#include "probes/workers/drill_effect.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

constexpr std::size_t message_bytes = 512 << 10;
constexpr std::size_t half_bytes = Loop::depth * message_bytes;
constexpr std::size_t half_words = half_bytes / sizeof(std::uint64_t);
constexpr int windows = 5;
constexpr int most_windows = 12;
constexpr auto window_length = 4ms;

// Two halves of one buffer are copied back and forth, so a bit that goes wrong in any copy is still wrong at the end.
class Shuttle {
 public:
  Shuttle(const RdmaPort& port, std::chrono::milliseconds patience)
      : words_(2 * half_words + 1), loop_(port, std::as_writable_bytes(std::span(words_)), patience) {
    for (std::size_t index = 0; index < half_words; ++index) words_[index] = kernels::patterns::noise(seed_, index);
  }

  // Keeps the queue full for at least this long, and returns the bytes that were copied.
  double run(Clock::duration length, const DrillEffect& effect) {
    const auto start = Clock::now();
    if (effect.flip) words_[effect.flip->element % half_words] ^= std::uint64_t{1} << effect.flip->bit;
    std::size_t copies = 0;
    for (; copies < Loop::depth || Clock::now() - start < length; ++copies) {
      if (copies >= Loop::depth) loop_.finish_copy();
      const std::size_t from = copies % (2 * std::size_t{Loop::depth}) * message_bytes;
      loop_.start_copy(from, (from + half_bytes) % (2 * half_bytes), message_bytes);
    }
    for (int left = 0; left < Loop::depth; ++left) loop_.finish_copy();
    std::this_thread::sleep_for((effect.stretch - 1) * (Clock::now() - start));
    return static_cast<double>(copies * message_bytes);
  }

  void verify() {
    loop_.flush();
    std::size_t wrong = 0;
    for (std::size_t index = 0; index < half_words; ++index) {
      const std::uint64_t word = kernels::patterns::noise(seed_, index);
      if (words_[index] != word || words_[index + half_words] != word) ++wrong;
    }
    if (wrong > 0)
      throw ProbeFailure(Outcome::wrong, fmt::format("{} of {} after RDMA writes", counted(wrong, "word"), half_words));
  }

  int mtu() const { return loop_.mtu(); }

 private:
  std::uint64_t seed_ = std::random_device()();
  std::vector<std::uint64_t> words_;
  Loop loop_;
};

// Whether something else, such as a file system, takes more than a fiftieth of the port. It counts words of four bytes.
bool carries_traffic(const Rail& rail) {
  const auto words = [&] {
    return rail.port.counter("port_xmit_data").value_or(0) + rail.port.counter("port_rcv_data").value_or(0);
  };
  const std::int64_t before = words();
  const auto start = Clock::now();
  std::this_thread::sleep_for(5ms);
  return 32 * static_cast<double>(words() - before) > seconds_since(start) * rail.gbps * 1e9 / 50;
}

// What its narrowest link could carry; 0 if that is not known.
double slot_gb_per_s(const Rail& rail) {
  double least = 0;
  for (const PathLink& link : links_above(rail.place)) {
    const double rate = pcie_gb_per_s(link.max_generation, link.max_width);
    if (least == 0 || rate < least) least = rate;
  }
  return least;
}

void stay_near(Probe& probe, const Rail& rail) {
  move_near(probe.order().sysroot, rail.place.address);
  const auto own = number_in(rail.place.path / "numa_node");
  // glibc has getcpu only from 2.29 on.
  if (unsigned node = 0; own && syscall(SYS_getcpu, nullptr, &node, nullptr) == 0 && std::cmp_not_equal(node, *own))
    probe.note_limit("memory on another processor");
}

long times_preempted() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nivcsw;
}

// The best window counts: whatever holds up this thread lowers the rate, and nothing can raise it. The queue runs dry
// within a tenth of a millisecond, so a figure means little unless the thread kept its CPU for one whole window.
double best_gb_per_s(Probe& probe, Shuttle& shuttle, int position) {
  const auto slow = probe.take_drill("slow-loopback", position);
  const auto wrong = probe.take_drill("wrong-loopback", position);
  double best = 0;
  bool undisturbed = false;
  for (int window = 0; window < (undisturbed ? windows : most_windows); ++window) {
    probe.on_device("RDMA writes");
    DrillEffect effect{.stretch = slow ? slow->slowdown : 1};
    if (wrong && window == seeded_victim(wrong->seed, windows)) effect.flip = seeded_flip(wrong->seed, 64);
    const long preempted = times_preempted();
    const auto start = Clock::now();
    const double bytes = shuttle.run(window_length, effect);
    best = std::max(best, bytes / seconds_since(start) / 1e9);
    undisturbed = undisturbed || times_preempted() == preempted;
  }
  probe.result.shared = probe.result.shared || !undisturbed;
  return best;
}

}  // namespace

void check_loopback(Probe& probe, const Rail& rail, int position) {
  Measurement& result = probe.result;
  // Soft-RoCE has no line rate, and its speed is that of a processor which does other work too.
  const bool in_software = rail.place.address.empty();
  result.shared = rail.shared || in_software;
  // Locking memory may have to wait for the host to find some.
  probe.on_host("the setting up of the connection");
  if (!in_software) stay_near(probe, rail);
  // Less than the supervisor's, so that a hung rail gives up its turn.
  Shuttle shuttle(rail.port, probe.order().hang_seconds * 500ms);
  result.shared = carries_traffic(rail) || result.shared;

  {
    // Rails may share a switch's uplink, or the memory's bandwidth.
    static std::timed_mutex turn;
    std::unique_lock own_turn(turn, std::defer_lock);
    while (!own_turn.try_lock_for(200ms)) probe.on_host("the wait for the other rails");
    probe.on_device("the first RDMA writes");
    shuttle.run(0ms, {});
    shuttle.verify();
    result.figures["gb_per_s"] = best_gb_per_s(probe, shuttle, position);
  }
  shuttle.verify();
  result.shared = carries_traffic(rail) || result.shared;

  result.workload = fmt::format("RDMA writes of {} KiB, MTU {}", message_bytes >> 10U, shuttle.mtu());
  if (!in_software) result.figures["line_gb_per_s"] = rail.gbps / 8;
  if (const double slot = slot_gb_per_s(rail); slot > 0 && !is_virtual_machine(probe.order().sysroot)) {
    result.figures["pcie_gb_per_s"] = slot;
    result.workload += fmt::format(", a slot of {:.0f} GB/s", slot);
  }
  probe.verified();
}

}  // namespace sanity::probes
