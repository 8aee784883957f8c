#include <set>

#include <fmt/format.h>

#include "core/policy/decision.hpp"
#include "tools/certify/metrics.hpp"
#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

constexpr std::array dimensions{Dimension::compute, Dimension::thermal, Dimension::network, Dimension::storage};

constexpr std::string_view see_path = "Check the cables, NICs and switch ports on that path.";
constexpr std::string_view avoid_storage = "Keep checkpoints off this file system until the cause is found.";

// The grade of a whole. A part that was not measured withholds a good grade, but excuses no bad one.
Grade combine(const std::vector<Grade>& parts) {
  if (parts.empty()) return Grade::unmeasured;
  const auto [least, worst] = std::ranges::minmax(parts);
  return least == Grade::unmeasured && worst < Grade::c ? Grade::unmeasured : worst;
}

class Grader {
 public:
  Grader(const Evidence& evidence, const Thresholds& thresholds, Certificate& certificate)
      : evidence_(evidence), thresholds_(thresholds), certificate_(certificate) {}

  void run() {
    weigh_checks();
    std::set<std::string> seen;
    const auto weigh = [&](Graded& subject, Scope scope, const std::string& node, const std::string& device) {
      subject.values = weigh_values(subject.values, scope, node, device);
      for (const auto& [key, value] : subject.values) seen.insert(key);
    };
    weigh(certificate_.cluster, Scope::cluster, "", "");
    for (GradedNode& node : certificate_.nodes) {
      weigh(node, Scope::node, node.name, "");
      for (GradedDevice& device : node.devices) weigh(device, Scope::device, node.name, device.device.label);
      for (const Dimension dimension : dimensions) grade_node(node, dimension);
      if (!node.lost.empty()) {
        certificate_.fix_first.push_back(
            {.node = node.name, .summary = node.lost, .advice = "Find out why, and certify it again."});
      }
    }
    for (const Dimension dimension : dimensions) {
      Grade& grade = certificate_.cluster.grade(dimension) = worst_of("", "", dimension);
      for (const GradedNode& node : certificate_.nodes) grade = std::max(grade, node.grade(dimension));
    }
    list_gaps(seen);
    conclude();
  }

 private:
  using Subject = std::tuple<std::string, std::string, Dimension>;

  void note(Defect defect) {
    Defect& kept = defects_[{defect.node, defect.device, defect.dimension}];
    if (std::pair(defect.grade, defect.weight) > std::pair(kept.grade, kept.weight)) kept = std::move(defect);
  }

  Grade worst_of(const std::string& node, const std::string& device, Dimension dimension) const {
    const auto found = defects_.find({node, device, dimension});
    return found == defects_.end() ? Grade::unmeasured : found->second.grade;
  }

  // Returns those of the values that are metrics.
  MetricValues weigh_values(const MetricValues& values, Scope scope, const std::string& node,
                            const std::string& device) {
    MetricValues known;
    for (const Metric& metric : certificate_.metrics) {
      const auto found = metric.scope == scope ? values.find(std::string(metric.key)) : values.end();
      if (found == values.end()) continue;
      const auto& [key, value] = *known.insert(*found).first;
      const Grade grade = grade_of(metric, value);
      if (grade == Grade::a) continue;
      const std::string number = value == std::round(value) ? fmt::format("{:.0f}", value) : format_figure(value);
      const double limit = metric.limits.at(static_cast<std::size_t>(grade) - static_cast<std::size_t>(Grade::b));
      note({metric.dimension, grade, node, device, key,
            fmt::format("{} {}{}{}", metric.label, number, metric.unit.empty() || metric.unit == "%" ? "" : " ",
                        metric.unit),
            std::string(metric.advice), limit > 0 ? std::abs(value - limit) / limit : 10});
    }
    return known;
  }

  void weigh_finding(const Finding& finding, Dimension dimension, std::string_view advice) {
    if (!finding.drill.empty()) drills_.insert(finding.drill);
    if (finding.verdict == Verdict::inconclusive) {
      Names& nodes = unsettled_[{dimension, finding.check + ": " + finding.summary()}];
      if (!finding.node.empty()) nodes.push_back(finding.node);
      // An ordinary user may not be allowed to read the kernel's log.
      if (finding.check != "kernel-log") in_doubt_.emplace(finding.node, dimension);
    } else if (finding.verdict > Verdict::pass) {
      Finding bare = finding;
      if (dimension != Dimension::network) bare.device.clear();
      const Grade grade = is_failure(finding.verdict) ? Grade::f : Grade::b;
      note({dimension, grade, finding.node, dimension == Dimension::network ? "" : finding.device, "", headline(bare),
            std::string(advice), finding.verdict == Verdict::fault ? 2e9 : 1e9});
      if (grade == Grade::f && !finding.node.empty() && dimension != Dimension::storage) {
        certificate_.convictions.push_back(finding);
      }
    }
  }

  void weigh_device(const Finding& finding) {
    if (finding.reason == Reason::hardware_slowdown) {
      weigh_finding(finding, Dimension::thermal, "Check the GPU's cooling, and the node's power supplies.");
    } else {
      weigh_finding(finding, Dimension::compute,
                    "Reset the device and run sanity-check retest; replace it if it fails again.");
    }
  }

  void weigh_burn() {
    Measurements burns = burns_to_judge(evidence_);
    for (Measurement& burn : burns) {
      if (burn.outcome == Outcome::verified) burnt_.emplace(burn.node, burn.device.label);
      // The metrics say the same as its warnings, and more.
      std::erase_if(burn.symptoms, [](const Symptom& symptom) { return !is_failure(symptom.verdict); });
    }
    for (const Finding& finding : judge(burns, thresholds_)) {
      if (finding.verdict == Verdict::inconclusive) burnt_.erase({finding.node, finding.device});
      weigh_device(finding);
    }
  }

  void weigh_passive_checks() {
    Measurements looks = evidence_.health;
    // The load may take a port down, and without a burn this is the only look at them.
    std::ranges::copy_if(evidence_.load.after, std::back_inserter(looks),
                         [](const Measurement& look) { return look.check == "fabric"; });
    for (const Finding& finding : judge(looks, thresholds_)) {
      weigh_finding(finding, finding.check == "fabric" ? Dimension::network : Dimension::compute,
                    "See sanity-check history for the node.");
    }
  }

  void weigh_collectives() {
    for (const Finding& finding : evidence_.blame) weigh_finding(finding, Dimension::network, see_path);
    // The search by pairs tells only of the worst that it saw. What ran with another partner was that partner's error.
    std::set<std::string> tested;
    for (const Measurement& view : evidence_.rails) {
      if (view.outcome != Outcome::checker_error) tested.insert(view.node);
    }
    for (const Measurement& view : evidence_.rails) {
      if (!tested.contains(view.node)) weigh_finding(from_outcome(view), Dimension::network, see_path);
    }
    for (const Measurements* views :
         {&evidence_.pairings, &evidence_.static_pairings, &evidence_.adaptive_pairings, &evidence_.load.views}) {
      for (Finding& finding : judge(*views, thresholds_)) {
        // Only the search by pairs names a node, and speed is graded by the metrics.
        finding.node.clear();
        if (finding.verdict != Verdict::slow) weigh_finding(finding, Dimension::network, see_path);
      }
    }
  }

  void weigh_checks() {
    weigh_burn();
    weigh_passive_checks();
    weigh_collectives();
    for (const Measurement& view : evidence_.storage)
      weigh_finding(from_outcome(view), Dimension::storage, avoid_storage);
    const CombinedFindings combined = judge_combined_load(evidence_, thresholds_);
    for (const Finding& finding : combined.devices) weigh_device(finding);
    for (const Finding& finding : combined.allreduces) weigh_finding(finding, Dimension::network, see_path);
    for (const Finding& finding : combined.checkpoints) weigh_finding(finding, Dimension::storage, avoid_storage);
  }

  void grade_node(GradedNode& node, Dimension dimension) const {
    std::vector<Grade> parts;
    const auto grade = [&](bool measured, const std::string& device) {
      parts.push_back(combine(
          {measured ? Grade::a : Grade::unmeasured, std::max(Grade::a, worst_of(node.name, device, dimension))}));
      return parts.back();
    };
    if (dimension == Dimension::network) {
      grade(node.value("alltoall_gb_per_s") && (node.value("pair_gb_per_s") || evidence_.pairings.empty()), "");
    } else if (dimension == Dimension::storage) {
      grade(node.value("node_write_gb_per_s").has_value(), "");
    } else {
      for (GradedDevice& device : node.devices) {
        const bool sensed = dimension == Dimension::compute || device.value("final_celsius");
        device.grade(dimension) =
            grade(sensed && burnt_.contains({node.name, device.device.label}), device.device.label);
      }
      grade(!node.devices.empty(), "");
    }
    // A finding may name what is none of the node's devices: a GPU that is missing, or a port.
    for (auto other = defects_.lower_bound({node.name, "", Dimension::compute});
         other != defects_.end() && other->second.node == node.name; ++other) {
      if (other->second.dimension == dimension) parts.push_back(other->second.grade);
    }
    if (in_doubt_.contains({node.name, dimension})) parts.push_back(Grade::unmeasured);
    node.grade(dimension) = combine(parts);
  }

  // Where the dimension has figures, and no inconclusive check explains why a node has no grade.
  void list_ungraded_nodes(Dimension dimension) {
    std::map<std::string, Names> by_reason;
    for (const GradedNode& node : certificate_.nodes) {
      if (node.grade(dimension) != Grade::unmeasured || in_doubt_.contains({node.name, dimension})) continue;
      std::string reason = evidence_.unfinished.empty() ? "it did not run to its end there" : evidence_.unfinished;
      const bool burnt = node.grade(Dimension::compute) != Grade::unmeasured;
      const auto sensed = [](const GradedDevice& device) { return device.value("final_celsius").has_value(); };
      if (dimension == Dimension::thermal && burnt && !std::ranges::all_of(node.devices, sensed)) {
        reason = "it needs a GPU's sensors";
      }
      by_reason[node.lost.empty() ? reason : "the node was lost"].push_back(node.name);
    }
    for (const auto& [reason, nodes] : by_reason) certificate_.not_measured.push_back({dimension, "", reason, nodes});
  }

  void list_gaps(const std::set<std::string>& seen) {
    auto& gaps = certificate_.not_measured;
    for (auto& [what, nodes] : unsettled_) {
      std::ranges::sort(nodes, comes_before);
      nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
      gaps.push_back({what.first, "", what.second, nodes});
    }
    for (const Dimension dimension : dimensions) {
      if (evidence_.left_out.contains(dimension)) {
        gaps.push_back({dimension, "", evidence_.left_out.at(dimension)});
        continue;
      }
      std::vector<Gap> missing;
      bool any = false;
      for (const Metric& metric : certificate_.metrics) {
        if (metric.dimension != dimension) continue;
        const bool found = seen.contains(std::string(metric.key));
        any = any || (found && metric.key != "inlet_celsius");
        if (found || metric.needs.empty()) continue;
        const std::string_view more = evidence_.unfinished.empty() ? "" : ", in a run that finishes";
        missing.push_back({dimension, std::string(metric.key), fmt::format("it needs {}{}", metric.needs, more)});
      }
      if (any) {
        list_ungraded_nodes(dimension);
      } else {
        missing = {{dimension, "", evidence_.unfinished.empty() ? missing.front().reason : evidence_.unfinished}};
      }
      gaps.insert(gaps.end(), missing.begin(), missing.end());
    }
  }

  void conclude() {
    auto& defects = certificate_.fix_first;
    const bool lost = !defects.empty();
    for (auto& [subject, defect] : defects_) defects.push_back(std::move(defect));
    // A lost node comes after what failed. What is wrong with one node often explains what is wrong with the cluster.
    std::ranges::stable_sort(defects, std::greater(), [](const Defect& defect) {
      return std::tuple(defect.grade == Grade::f, defect.grade == Grade::unmeasured, defect.grade, !defect.node.empty(),
                        defect.weight);
    });
    certificate_.drills.assign(drills_.begin(), drills_.end());

    const Grade worst = std::ranges::max(certificate_.cluster.grades);
    if (worst == Grade::f) {
      certificate_.verdict = Ruling::fail;
    } else if (lost || !in_doubt_.empty() || !evidence_.unfinished.empty() || worst == Grade::unmeasured) {
      certificate_.verdict = Ruling::incomplete;
    } else {
      certificate_.verdict = worst == Grade::c ? Ruling::warn : Ruling::pass;
    }
  }

  const Evidence& evidence_;
  const Thresholds& thresholds_;
  Certificate& certificate_;
  std::map<Subject, Defect> defects_;
  std::map<std::pair<Dimension, std::string>, Names> unsettled_;
  std::set<std::pair<std::string, Dimension>> in_doubt_;  // a check was inconclusive there
  std::set<std::pair<std::string, std::string>> burnt_;   // the devices whose burn ran to its end
  std::set<std::string> drills_;
};

}  // namespace

Certificate grade_evidence(const Evidence& evidence, const Thresholds& thresholds) {
  Certificate certificate{.job = evidence.job,
                          .started = evidence.started,
                          .seconds = evidence.seconds,
                          .burn_seconds = evidence.left_out.contains(Dimension::compute) ? 0 : evidence.burn_seconds,
                          .unfinished = evidence.unfinished};
  for (const auto& [name, node] : evidence.nodes) {
    certificate.nodes.push_back({.name = name, .place = node.place, .lost = node.lost});
    put(certificate.nodes.back().values, "inlet_celsius", node.inlet_celsius.value_or(NAN));
  }
  std::ranges::sort(certificate.nodes, comes_before, &GradedNode::name);

  add_burn_values(evidence, certificate);
  add_cooling_values(certificate);
  add_network_values(evidence, certificate);
  add_storage_values(evidence, certificate);
  add_combined_values(evidence, certificate);
  const bool on_cpus = std::ranges::all_of(certificate.nodes, [](const GradedNode& node) {
    return node.devices.empty() || node.devices.front().device.kind == DeviceKind::cpu;
  });
  certificate.metrics = metrics_for(on_cpus ? DeviceKind::cpu : DeviceKind::cuda, thresholds);
  Grader(evidence, thresholds, certificate).run();
  certificate.curves = chart_burn(evidence, certificate);
  return certificate;
}

}  // namespace sanity::certify
