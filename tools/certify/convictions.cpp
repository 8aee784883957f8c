#include "tools/certify/convictions.hpp"

#include <unistd.h>

#include "base/log.hpp"
#include "engine/administrator.hpp"
#include "engine/drains.hpp"
#include "engine/keep.hpp"
#include "engine/retest.hpp"
#include "tools/certify/drain_choice.hpp"

namespace sanity::certify {
namespace {

struct DrainsMade {
  engine::DrainResult result;
  Names observed;
  std::string obstacle;  // what kept a convicted node in service, if anything did
};

DrainsMade drain_convicted(slurm::Scheduler& slurm, const Config& config, const std::string& partition,
                           const Certificate& certificate) {
  DrainChoice choice = choose_drains(certificate, make_plan(config, {}, partition, 0));
  DrainsMade made{.observed = choice.would_drain, .obstacle = choice.obstacle};
  if (choice.drains.empty()) return made;
  const BrakeSwitch brake = engine::fetch_brake_switch(config);
  if (brake.on) {
    for (const Drain& drain : choice.drains) made.observed.push_back(drain.node);
    made.obstacle = "the brake is on";
    return made;
  }
  try {
    made.result = engine::drain_nodes(slurm, config, brake.released_at, std::move(choice.drains));
    if (!made.result.spared.empty()) made.obstacle = "the brake spared " + join(made.result.spared);
  } catch (const std::runtime_error& error) {
    made.obstacle = error.what();
  }
  return made;
}

// Rates under the combined load are no baseline's business, so of that phase only failures are taken.
Measurements measurements_behind(const Findings& convictions, const Evidence& evidence, const std::string& node) {
  Measurements found;
  const auto is_convicted = [&](const Measurement& measurement) {
    return measurement.node == node && std::ranges::any_of(convictions, [&](const Finding& finding) {
             return finding.check == measurement.check && finding.device == measurement.device.label;
           });
  };
  std::ranges::copy_if(evidence.burn, std::back_inserter(found), is_convicted);
  if (found.empty()) std::ranges::copy_if(evidence.dropouts, std::back_inserter(found), is_convicted);
  std::ranges::copy_if(evidence.combined, std::back_inserter(found), [&](const Measurement& measurement) {
    return is_convicted(measurement) && measurement.outcome != Outcome::verified;
  });
  return found;
}

Record record_of_conviction(const std::string& node, const Certificate& certificate, const Evidence& evidence,
                            const DrainsMade& made) {
  Record record{.stage = Stage::retest, .node = node, .time = std::time(nullptr)};
  std::ranges::copy_if(certificate.convictions, std::back_inserter(record.findings),
                       [&](const Finding& finding) { return finding.node == node; });
  record.reason = headline_with_node(*std::ranges::max_element(record.findings, {}, weight_of));
  record.measurements = measurements_behind(record.findings, evidence, node);
  const auto if_among = [&](const Names& nodes) { return std::ranges::count(nodes, node) > 0 ? Names{node} : Names(); };
  record.drained = if_among(made.result.drained);
  record.spared = if_among(made.result.spared);
  record.would_drain = if_among(made.observed);
  if (!record.drained.empty()) record.notes = {note_of_drains(record)};
  return record;
}

}  // namespace

Lines act_on_convictions(slurm::Scheduler& slurm, const Config& config, const Evidence& evidence, Campaign& campaign,
                         bool drain, const fs::path& file, Certificate& certificate) {
  const DrainsMade made = drain ? drain_convicted(slurm, config, evidence.partition, certificate) : DrainsMade();
  certificate.drained = made.result.drained;
  Lines left = made.obstacle.empty() ? Lines() : Lines{"not drained: " + made.obstacle};
  std::set<std::string> entered(made.observed.begin(), made.observed.end());
  entered.insert(made.result.drained.begin(), made.result.drained.end());
  entered.insert(made.result.spared.begin(), made.result.spared.end());
  if (geteuid() != 0) {
    if (!entered.empty()) left.push_back("not entered in history, which only root can write: " + join(entered));
    return left;
  }

  std::set<std::string> wrong;
  for (const Finding& finding : certificate.convictions) {
    if (finding.reason == Reason::wrong_result && !entered.contains(finding.node)) wrong.insert(finding.node);
  }
  for (const std::string& node : wrong) or_log([&] { engine::note_wrong_result(slurm, node); });
  // It may have been out of service already, and then its own history gets the evidence.
  entered.insert(made.result.already_out.begin(), made.result.already_out.end());
  for (const std::string& node : entered) {
    Record record = record_of_conviction(node, certificate, evidence, made);
    record.by = engine::administrator();
    record.comment = "certify, " + file.filename().string();
    if (campaign.have_kept(record)) continue;
    // As a record of a stage that spans several nodes, it can be filed from any host.
    record.stage = Stage::confirm;
    engine::keep(config, record);
  }
  return left;
}

}  // namespace sanity::certify
