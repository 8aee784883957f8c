#include "engine/test_hold.hpp"

#include <unistd.h>

#include <thread>

#include <fmt/format.h>

#include "base/log.hpp"

namespace sanity::engine {
namespace {

// What is left of a hold when its whole host dies.
constexpr auto test_hold_lease = 120s;
constexpr auto test_hold_renewal = 15s;

// Slurm holds a job of another reservation for its constraints if our hold leaves it too few nodes.
void free_jobs_of_sites_reservations(slurm::Scheduler& slurm) {
  if (std::ranges::any_of(slurm.list_reservations(0s), is_sites_own)) slurm.retry_bad_constraints();
}

void remove_test_hold(slurm::Scheduler& slurm, const std::string& name) {
  or_log([&] { slurm.unreserve(name); });
  or_log([&] { free_jobs_of_sites_reservations(slurm); });
}

int renew_until_input_ends(slurm::Scheduler& slurm, const std::string& name) {
  while (!await_input({STDIN_FILENO}, test_hold_renewal))
    or_log([&] { slurm.renew({.name = name, .length = test_hold_lease}); });
  // The command was killed. Its agents see that at once, and need a moment to free the devices.
  std::this_thread::sleep_for(2s);
  remove_test_hold(slurm, name);
  return 0;
}

}  // namespace

bool is_sites_own(const slurm::ListedReservation& reservation) {
  return !reservation.name.starts_with("sanity-");
}

void require_reservation(const slurm::Scheduler& slurm, const std::string& name) {
  if (name.empty()) return;
  Names known;
  for (const slurm::ListedReservation& each : slurm.list_reservations(one_year)) {
    if (is_sites_own(each)) known.push_back(each.name);
  }
  if (std::ranges::count(known, name) > 0) return;
  throw InputError(fmt::format("Slurm has no reservation named {}; it has {}.", printable(name, 64),
                               known.empty() ? "none" : printable(join(known), 200)));
}

TestHold::TestHold(slurm::Scheduler& slurm, const std::string& node, std::chrono::seconds length)
    : slurm_(slurm), name_(fmt::format("{}{}-{}", test_hold_prefix, node, getpid())), length_(length) {}

TestHold::TestHold(slurm::Scheduler& slurm, const std::string& node) : TestHold(slurm, node, test_hold_lease) {
  renewed_ = true;
}

TestHold::~TestHold() {
  keeper_.reset();
  if (made_) remove_test_hold(slurm_, name_);
}

void TestHold::compare_with(const std::vector<slurm::ListedReservation>& in_force) {
  const auto own = std::ranges::find(in_force, name_, &slurm::ListedReservation::name);
  nodes_ = own == in_force.end() ? std::set<std::string>() : own->nodes;
}

void TestHold::keep(const std::set<std::string>& nodes) {
  if (nodes == nodes_) return;
  if (nodes.empty()) {
    slurm_.unreserve(name_);
    keeper_.reset();
    made_ = false;
  } else {
    if (renewed_ && !keeper_) {
      Pipe lifeline;
      keeper_.emplace(Launch{.descriptors = {{STDIN_FILENO, lifeline.read_end.get()}},
                             .lifetime = Lifetime::survivor,
                             .work = [this] { return renew_until_input_ends(slurm_, name_); }});
      lifeline_ = std::move(lifeline.write_end);
    }
    const slurm::Reservation hold{name_, {nodes.begin(), nodes.end()}, length_};
    // Slurm may have made it, though its answer was lost.
    if (!std::exchange(made_, true) || !or_log([&] { slurm_.renew(hold); })) slurm_.reserve(hold);
  }
  const bool lets_go = !std::ranges::includes(nodes, nodes_);
  nodes_ = nodes;
  if (lets_go) or_log([&] { free_jobs_of_sites_reservations(slurm_); });
}

}  // namespace sanity::engine
