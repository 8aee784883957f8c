#include "probes/checks/communication/verifier.hpp"

#include <fmt/format.h>

namespace sanity::probes {

Verifier::Verifier(Probe& probe, int local_ranks) : probe_(probe), local_ranks_(local_ranks) {
  std::vector<std::string> wanted{"wrong-collective", "hang-collective", "dead-rank"};
  if (probe.result.check == "allreduce") wanted.insert(wanted.end(), {"wrong-allreduce", "hang-allreduce"});
  for (int local = 0; local < local_ranks; ++local) {
    for (const std::string& kind : wanted) {
      if (const auto drill = probe.take_drill(kind, local)) drills_.push_back(*drill);
    }
  }
}

void Verifier::plant(Operation& operation, int index, int count) {
  const auto strikes = [&](const Drill& drill) { return seeded_victim(drill.seed, count) == index; };
  for (const Drill& drill : drills_) {
    if (!strikes(drill)) continue;
    operation.effect.resize(local_ranks_);
    if (drill.kind == "dead-rank") {
      operation.fatal = true;
    } else if (drill.kind == "hang-allreduce" || drill.kind == "hang-collective") {
      operation.effect[drill.device].stall_seconds = probe_.stall_seconds();
    } else {
      operation.effect[drill.device].flip = seeded_flip(drill.seed, 32);
    }
  }
  std::erase_if(drills_, strikes);
}

void Verifier::note(std::span<const Operation> batch, std::span<const Completion> completions) {
  for (std::size_t index = 0; index < batch.size(); ++index) {
    const Completion& done = completions[index];
    if (done.wrong_elements == 0) continue;
    const std::string others = done.wrong_elements > 1 ? fmt::format(" and {} more", done.wrong_elements - 1) : "";
    note(fmt::format("element {}{} of {} on {}", done.first_wrong, others, batch[index].phase, done.wrong_device));
  }
}

void Verifier::note(const std::string& error) {
  if (error_.empty()) error_ = error;
}

void Verifier::conclude(const std::function<void()>& body) {
  try {
    body();
  } catch (const ProbeFailure&) {
    if (!error_.empty()) throw ProbeFailure(Outcome::wrong, error_);
    throw;
  }
  if (error_.empty()) {
    probe_.verified();
    return;
  }
  probe_.result.figures.clear();
  probe_.result.links.clear();
  probe_.wrong(error_);
}

}  // namespace sanity::probes
