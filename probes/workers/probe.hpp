// One check on one device, while it runs.
#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

#include "core/protocol/work.hpp"

namespace sanity::probes {

class Probe {
 public:
  Probe(const WorkOrder& order, const std::string& check, const Device& device);

  // Each names the phase that begins, and restarts the supervisor's clock. Only a stall on the device is a hang.
  void on_device(const std::string& phase) const;
  void on_host(const std::string& phase) const;
  void on_device_at_length(const std::string& phase) const;

  // Also told of each phase that begins, where the supervisor cannot tell devices apart.
  std::function<void(const Progress&)> on_phase;

  // Runs `body`. What it throws ends the check.
  void attempt(const std::function<void(Probe&)>& body);

  const WorkOrder& order() const { return order_; }
  std::int64_t setting(const std::string& name, std::int64_t otherwise) const;
  // That of the check's data. From then on it is noted in the measurement.
  Seed take_seed();
  // Somebody chose the seed, to repeat an earlier run.
  bool repeats_a_run() const { return order_.settings.contains(seed_setting(result.check)); }
  // The drill of this kind for the device at this position, if ordered. From then on it is named in every event.
  std::optional<Drill> take_drill(const std::string& kind, int position);
  // How long a drill stalls: past the supervisor's patience, but never for good.
  int stall_seconds() const { return order_.hang_seconds + 3; }

  // A check ends by calling one of these, or by throwing.
  void verified() { result.outcome = Outcome::verified; }
  void wrong(std::string detail) { end(Outcome::wrong, std::move(detail)); }
  void not_applicable(std::string reason) { end(Outcome::not_applicable, std::move(reason)); }
  void end(Outcome outcome, std::string detail);

  void note_limit(const std::string& limit);

  Measurement result;

 private:
  void begin_phase(const std::string& phase, bool on_device, bool at_length) const;

  const WorkOrder& order_;
};

// Runs `body` and sends exactly one Measurement, whatever it throws.
void measure(const WorkOrder& order, const std::string& check, const Device& device,
             const std::function<void(Probe&)>& body);

// A line of a worker's table of checks.
template <typename... Resources>
struct CheckEntry {
  std::string_view name;
  void (*run)(Probe&, Resources&...);
};

template <typename Table>
auto find_entry(const Table& table, const std::string& check) {
  for (const auto& entry : table) {
    if (entry.name == check) return entry.run;
  }
  throw std::runtime_error("this worker has no check named " + check);
}

}  // namespace sanity::probes
