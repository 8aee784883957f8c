#include "tools/certify/values.hpp"

namespace sanity::certify {

void add_storage_values(const Evidence& evidence, Certificate& certificate) {
  std::vector<Graded*> writers;
  const Measurement* any = nullptr;
  for (const Measurement& view : evidence.storage) {
    if (view.outcome != Outcome::verified) continue;
    any = &view;
    Graded* node = writers.emplace_back(&node_named(certificate, view.node));
    for (const auto& [key, value] : view.figures) {
      if (key.starts_with("node_") || key.ends_with("_ms")) node->values[key] = value;
    }
  }
  if (any == nullptr) return;
  compare_likes(writers, "node_write_gb_per_s", "write_behind_percent");
  compare_likes(writers, "node_read_gb_per_s", "read_behind_percent");

  // Every node has the same figures for the whole.
  MetricValues& values = certificate.cluster.values;
  for (const std::string key : {"gb_per_s", "read_gb_per_s", "variation_percent"}) {
    if (any->figures.contains(key)) values["checkpoint_" + key] = any->figures.at(key);
  }
  auto& steps = certificate.storage_scaling;
  for (int nodes = 1; any->figures.contains("gb_per_s_from_" + std::to_string(nodes)); nodes *= 2) {
    steps.push_back({nodes, any->figures.at("gb_per_s_from_" + std::to_string(nodes))});
  }
  const ScalingStep whole{static_cast<int>(evidence.storage.size()), any->figures.at("gb_per_s")};
  if (!steps.empty()) {
    put(values, "scaling_percent", 100 * whole.gb_per_s / (whole.nodes * steps.front().gb_per_s));
    put(values, "scaling_loss_percent",
        percent_behind(whole.gb_per_s, std::ranges::max(steps, {}, &ScalingStep::gb_per_s).gb_per_s));
  }
  steps.push_back(whole);
}

}  // namespace sanity::certify
