#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

bool is_of_device(const Measurement& measurement) {
  return measurement.own && measurement.check == "burn";
}

bool has_stopped(const Measurement& measurement) {
  return measurement.outcome == Outcome::hung || measurement.outcome == Outcome::device_error;
}

void add_device_values(const Measurement& loaded, GradedDevice& graded) {
  for (const std::string key : {"tflops", "final_celsius", "headroom_celsius", "throttled_percent"}) {
    if (loaded.figures.contains(key)) graded.values["combined_" + key] = loaded.figures.at(key);
  }
  // A GPU that another process used, in either phase, is compared with nothing.
  if (loaded.shared || graded.likeness.empty()) return;
  const auto value = [&](const char* key) { return graded.value(key).value_or(NAN); };
  put(graded.values, "combined_loss_percent", percent_behind(value("combined_tflops"), value("tflops")));
  put(graded.values, "combined_rise_celsius", value("combined_final_celsius") - value("final_celsius"));
}

// An all-reduce that is stuck can hold up the queues of healthy GPUs, so a hang beside one names a device only if that
// is the only one, and every node's worker has lasted.
bool hangs_are_in_doubt(const Measurements& all) {
  const auto views = [&](Outcome outcome) {
    return std::ranges::count_if(all, [&](const Measurement& view) { return !view.own && view.outcome == outcome; });
  };
  const auto stopped = std::ranges::count_if(all, [](const auto& own) { return own.own && has_stopped(own); });
  return views(Outcome::hung) > 0 && (stopped > 1 || views(Outcome::checker_error) > 0);
}

Findings in_this_phase(Findings findings) {
  for (Finding& finding : findings) finding.detail += ", under the combined load";
  return findings;
}

}  // namespace

void add_combined_values(const Evidence& evidence, Certificate& certificate) {
  std::map<std::string, std::vector<Graded*>> groups;
  std::vector<double> bandwidths;
  for (const Measurement& measurement : evidence.combined) {
    if (measurement.outcome != Outcome::verified) continue;
    GradedNode& node = node_named(certificate, measurement.node);
    const auto& figures = measurement.figures;
    if (figures.contains("busbw_gb_per_s")) bandwidths.push_back(figures.at("busbw_gb_per_s"));
    if (figures.contains("node_write_gb_per_s"))
      node.values["combined_write_gb_per_s"] = figures.at("node_write_gb_per_s");
    for (GradedDevice& graded : node.devices) {
      if (!is_of_device(measurement) || graded.device.label != measurement.device.label) continue;
      add_device_values(measurement, graded);
      if (graded.value("combined_loss_percent")) groups[graded.likeness].push_back(&graded);
    }
  }
  put(certificate.cluster.values, "combined_allreduce_gb_per_s", median(bandwidths));
  // The all-reduces take some of every GPU's time, and the whole node gets warmer. A straggler's change is larger.
  for (const auto& [likeness, group] : groups) {
    compare_likes(group, "combined_tflops", "combined_behind_percent");
    compare_likes(group, "combined_loss_percent", "combined_extra_loss_percent",
                  [](double own, double usual) { return percent_behind(100 - own, 100 - usual); });
    compare_likes(group, "combined_rise_celsius", "combined_extra_rise_celsius", excess);
  }
}

CombinedFindings judge_combined_load(const Evidence& evidence, const Thresholds& thresholds) {
  const bool doubt = hangs_are_in_doubt(evidence.combined);
  Measurements devices;
  for (Measurement own : evidence.combined) {
    if (!is_of_device(own)) continue;
    if (doubt && own.outcome == Outcome::hung) {
      own.outcome = Outcome::checker_error;
      own.detail = "it stood still while the all-reduces did";
    }
    devices.push_back(std::move(own));
  }

  CombinedFindings found{.devices = judge(devices, thresholds)};
  // Floors and baselines are for products that have the GPU to themselves, and the metrics say more than a warning.
  for (Finding& finding : found.devices) {
    if (finding.reason == Reason::slow || finding.verdict == Verdict::warn) finding.verdict = Verdict::pass;
  }
  const bool explained = std::ranges::any_of(devices, has_stopped);
  for (Measurement other : evidence.combined) {
    if (is_of_device(other)) continue;
    if (other.own) {
      // It lacks the figure of a checkpoint from all nodes at once.
      Finding& finding = found.checkpoints.emplace_back(from_outcome(other));
      if (other.outcome == Outcome::verified) finding.verdict = Verdict::pass;
    } else if (other.outcome == Outcome::wrong || (has_stopped(other) && !explained)) {
      // Any rank may have spoilt an all-reduce, so the node that saw it is not named.
      other.check = "allreduce";
      found.allreduces.emplace_back(from_outcome(other)).node.clear();
    } else if (other.outcome != Outcome::verified) {
      // Its devices may have had no chance to report.
      found.devices.push_back(from_outcome(
          {.check = "burn", .node = other.node, .detail = other.detail, .drill = other.drill, .own = true}));
    }
  }
  return {in_this_phase(found.devices), in_this_phase(found.allreduces), in_this_phase(found.checkpoints)};
}

}  // namespace sanity::certify
