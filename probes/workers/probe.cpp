#include "probes/workers/probe.hpp"

#include <chrono>

#include "core/catalogue/catalogue.hpp"
#include "probes/workers/failure.hpp"
#include "probes/workers/serve.hpp"

namespace sanity::probes {

Probe::Probe(const WorkOrder& order, const std::string& check, const Device& device)
    : result{.check = check, .device = device}, order_(order) {}

void Probe::begin_phase(const std::string& phase, bool on_device, bool at_length) const {
  const Progress progress{result.device.label, result.check, phase, on_device, result.drill, result.shared, at_length};
  if (on_phase) on_phase(progress);
  send(progress);
}

void Probe::on_device(const std::string& phase) const {
  begin_phase(phase, true, false);
}

void Probe::on_host(const std::string& phase) const {
  begin_phase(phase, false, false);
}

void Probe::on_device_at_length(const std::string& phase) const {
  begin_phase(phase, true, true);
}

void Probe::attempt(const std::function<void(Probe&)>& body) {
  try {
    body(*this);
  } catch (const std::exception&) {
    const ProbeFailure failure = current_failure();
    end(failure.outcome, failure.what());
  }
}

std::int64_t Probe::setting(const std::string& name, std::int64_t otherwise) const {
  const auto found = order_.settings.find(name);
  return found == order_.settings.end() ? otherwise : found->second;
}

Seed Probe::take_seed() {
  return result.seed.emplace(setting(seed_setting(result.check), order_.seed));
}

std::optional<Drill> Probe::take_drill(const std::string& kind, int position) {
  find_drill(kind);  // A name that the catalogue lacks could never be ordered.
  for (const Drill& drill : order_.drills) {
    if (drill.kind != kind || drill.device != position) continue;
    result.drill.append(result.drill.empty() ? "" : ", ").append(kind);
    return drill;
  }
  return std::nullopt;
}

void Probe::end(Outcome outcome, std::string detail) {
  result.outcome = outcome;
  result.detail = std::move(detail);
}

void Probe::note_limit(const std::string& limit) {
  result.limits.append(result.limits.empty() ? "" : ", ").append(limit);
}

void measure(const WorkOrder& order, const std::string& check, const Device& device,
             const std::function<void(Probe&)>& body) {
  const auto start = std::chrono::steady_clock::now();
  Probe probe(order, check, device);
  probe.attempt(body);
  probe.result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  send(probe.result);
}

}  // namespace sanity::probes
