#include "tools/notify/known_faults.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/json.hpp"
#include "core/catalogue/catalogue.hpp"
#include "core/policy/decision.hpp"
#include "tools/notify/claims.hpp"
#include "tools/notify/incident.hpp"

namespace sanity::notify {

SANITY_JSON_FIELDS(LastDrain, reason, drill)

namespace {

enum class FaultRank : std::uint8_t { unproved, not_ready, slow, broken, wrong_result };
SANITY_NAMES(FaultRank, "unproved", "not-ready", "slow", "broken", "wrong-result")

struct KnownFault {
  std::string check;
  std::string device;
  FaultRank rank = FaultRank::unproved;
  bool held = false;  // it made a job wait for an administrator
  bool drill = false;
  bool beside_others = false;  // it was found among several nodes, and the node alone may well pass
  Names scripts;               // those of the site's that failed
  std::int64_t time = 0;
  std::string origin;  // the stage that entered it
};

SANITY_JSON_FIELDS(KnownFault, check, device, rank, held, drill, beside_others, scripts, time, origin)

using KnownFaults = std::map<std::string, KnownFault>;  // by the name of the claim

constexpr const char* last_drain = "last-drain";

std::pair<FaultRank, bool> severity_of(const KnownFault& fault) {
  return {fault.rank, fault.held};
}

std::string claim_for(const KnownFault& fault) {
  std::string name = fmt::format("fault.{}.{}.{}{}{}", fault.check, printable(fault.device, 60), name_of(fault.rank),
                                 fault.held ? ".held" : "", fault.drill ? ".drill" : "");
  std::ranges::replace(name, '/', '_');
  return name;
}

FaultRank rank_of(const Finding& finding) {
  if (finding.node.empty() || !is_failure(finding.verdict)) return FaultRank::unproved;
  if (is_not_ready(finding)) return FaultRank::not_ready;
  if (finding.reason == Reason::wrong_result) return FaultRank::wrong_result;
  return finding.verdict == Verdict::slow ? FaultRank::slow : FaultRank::broken;
}

Readings readings_of(const Record& record, const std::string& node, const std::string& check) {
  const auto found = std::ranges::find_if(record.measurements, [&](const Measurement& measurement) {
    return measurement.node == node && measurement.check == check;
  });
  return found == record.measurements.end() ? Readings() : found->readings;
}

Names failed_scripts(Readings readings) {
  Names names;
  for (Reading& reading : readings) {
    if (reading.facts["kind"] == "script" && (reading.facts["state"] != "exited" || reading.numbers["status"] != 0))
      names.push_back(reading.subject);
  }
  return names;
}

// The node's own findings, with those that only suspect it. Under the empty name, those that concern no node.
std::map<std::string, Findings> findings_by_node(const Record& record) {
  std::map<std::string, Findings> by_node;
  for (const Finding& finding : record.findings) {
    if (finding.by_user) continue;
    const std::string node = finding.node.empty() && !spans_job(record.stage) ? record.node : finding.node;
    for (const std::string& one : node.empty() && !finding.suspects.empty() ? finding.suspects : Names{node})
      by_node[one].push_back(finding);
  }
  return by_node;
}

// Worst first. `least` is the least verdict that made the record fail.
std::vector<KnownFault> faults_in(const Record& record, const std::string& node, const Findings& findings,
                                  Verdict least) {
  std::vector<KnownFault> faults;
  for (const Finding& finding : findings) {
    if (finding.verdict < least) continue;
    faults.push_back({finding.check, finding.device, rank_of(finding), record.action == JobAction::held,
                      !finding.drill.empty(), spans_job(record.stage),
                      finding.check == "host" ? failed_scripts(readings_of(record, node, "host")) : Names(),
                      record.time, key_of(record)});
  }
  std::ranges::stable_sort(faults, std::greater<>(), severity_of);
  return faults;
}

// A pass says nothing of another job's GPU, or of a script that belongs to another stage.
bool covers(const Readings& readings, const KnownFault& fault) {
  const auto ran = [&](const std::string& script) {
    return std::ranges::count(readings, script, &Reading::subject) > 0;
  };
  const auto is_anothers = [&](Reading gpu) { return gpu.subject == fault.device && gpu.numbers["own"] == 0; };
  return std::ranges::all_of(fault.scripts, ran) &&
         (fault.check != "gpu" || std::ranges::none_of(readings, is_anothers));
}

bool is_gone(const KnownFault& fault, const Record& record, const std::string& node, const Findings& findings) {
  // After a job's start its own processes hide leftovers, and no script runs.
  if (record.time < fault.time || follows_job_start(record.stage)) return false;
  if (fault.beside_others && record.stage != Stage::confirm && record.stage != Stage::retest) return false;
  const Check* check = look_up_check(fault.check);
  const bool whole_node = check == nullptr || check->kind == CheckKind::passive;
  bool looked = false;
  for (const Finding& finding : findings) {
    if (finding.check != fault.check && !fault.check.empty()) continue;
    const bool same_device = finding.device == fault.device || finding.device.empty() || fault.device.empty();
    if (same_device && finding.verdict >= Verdict::inconclusive) return false;
    looked = looked || ((same_device || whole_node) && (finding.verdict != Verdict::skipped || fault.drill));
  }
  return looked && covers(readings_of(record, node, fault.check), fault);
}

// One that is damaged is forgotten.
KnownFaults read_faults(const Claims& claims) {
  KnownFaults known;
  for (const auto& [name, text] : claims.all()) {
    try {
      if (name != last_drain) known[name] = parse_json<KnownFault>(text);
    } catch (const std::exception&) {
      claims.drop(name);
    }
  }
  return known;
}

// A drill and a real fault never stand for each other. Of the jobs that meet a fault at once, one gets its claim.
bool enter_on_node(const Claims& claims, KnownFaults known, const std::vector<KnownFault>& faults) {
  bool is_new = false;
  for (const KnownFault& fault : faults) {
    const bool outranked = std::ranges::any_of(known, [&](const auto& entry) {
      return entry.second.drill == fault.drill && severity_of(entry.second) >= severity_of(fault);
    });
    const std::string name = claim_for(fault);
    if (!known.emplace(name, fault).second) {
      claims.renew(name);
    } else if (claims.take(name, dump(fault)) && !outranked) {
      is_new = true;
    }
  }
  return is_new;
}

}  // namespace

bool enter_faults(const fs::path& root, const Record& record) {
  const bool failed = has_failed(record);
  const auto is_roots_failure = [](const Finding& f) { return !f.by_user && is_failure(f.verdict); };
  // Otherwise the site takes what is inconclusive for a failure.
  const Verdict least = std::ranges::any_of(record.findings, is_roots_failure) ? Verdict::slow : Verdict::inconclusive;
  bool is_new = !record.drained.empty();
  bool has_known_node = false;
  for (const auto& [node, findings] : findings_by_node(record)) {
    const auto faults = failed ? faults_in(record, node, findings, least) : std::vector<KnownFault>();
    if (node.empty()) {
      is_new = is_new || !faults.empty();
      continue;
    }
    const Claims claims(root, node);
    KnownFaults known;
    for (const auto& [name, fault] : read_faults(claims)) {
      if (is_gone(fault, record, node, findings)) {
        claims.drop(name);
      } else {
        known.emplace(name, fault);
      }
    }
    has_known_node = has_known_node || !faults.empty();
    is_new = enter_on_node(claims, std::move(known), faults) || is_new;
  }
  for (const std::string& node : record.drained) {
    const Claims claims(root, node);
    claims.drop(last_drain);
    claims.take(last_drain, dump(LastDrain{reason_for(record, node), is_drill(record, node)}));
  }
  return failed && (is_new || !has_known_node);
}

void withdraw_faults(const fs::path& root, const Record& record, const std::set<std::string>& nodes) {
  for (const std::string& node : nodes) {
    const Claims claims(root, node);
    for (const auto& [name, fault] : read_faults(claims)) {
      if (fault.origin == key_of(record)) claims.drop(name);
    }
  }
}

LastDrain start_afresh(const fs::path& root, const Record& record) {
  const Claims claims(root, record.node);
  // A plain `scontrol` resume is noticed late, when the node may have failed again.
  for (const auto& [name, fault] : read_faults(claims)) {
    if (fault.time <= record.time) claims.drop(name);
  }
  const Json drain = Json::parse(claims.read(last_drain).value_or(""), nullptr, false);
  if (record.resumed && claims.all().size() == 1) claims.drop(last_drain);
  return drain.is_object() ? drain.get<LastDrain>() : LastDrain();
}

}  // namespace sanity::notify
