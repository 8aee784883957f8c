#include <fmt/format.h>

#include "tools/certify/values.hpp"

namespace sanity::certify {
namespace {

constexpr std::size_t most_listed = 10;

struct Highlight {
  const char* key;
  const char* words;
};

// By dimension. That of a device or a node is their median.
constexpr std::array<std::array<Highlight, 3>, 4> highlights{{
    {{{"tflops", "TFLOP/s"}, {"memory_gb_per_s", "GB/s in memory"}, {"tensor_active_percent", "% tensor activity"}}},
    {{{"final_celsius", "C"}, {"headroom_celsius", "C of headroom"}, {"watts", "W"}}},
    {{{"allreduce_gb_per_s", "GB/s all-reduce"},
      {"allreduce_latency_us", "us"},
      {"alltoall_gb_per_s", "GB/s all-to-all"}}},
    {{{"checkpoint_gb_per_s", "GB/s written"},
      {"checkpoint_read_gb_per_s", "GB/s read"},
      {"create_p99_ms", "ms to create (p99)"}}},
}};

double typical(const Certificate& certificate, const std::string& key) {
  std::vector<double> all;
  const auto take = [&](const Graded& graded) {
    if (const auto value = graded.value(key)) all.push_back(*value);
  };
  take(certificate.cluster);
  for (const GradedNode& node : certificate.nodes) {
    take(node);
    std::ranges::for_each(node.devices, take);
  }
  return base::median(all);
}

std::string dimension_line(const Certificate& certificate, Dimension dimension) {
  std::map<Grade, int> counts;
  for (const GradedNode& node : certificate.nodes) ++counts[node.grade(dimension)];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [grade, count] : counts) parts.push_back(fmt::format("{} {}", count, name_of(grade)));
  std::vector<std::string> figures;
  for (const auto& [key, words] : highlights.at(static_cast<std::size_t>(dimension))) {
    if (const double value = typical(certificate, key); !std::isnan(value)) {
      figures.push_back(fmt::format("{}{}{}", format_figure(value), words[0] == '%' ? "" : " ", words));
    }
  }
  const Grade grade = certificate.cluster.grade(dimension);
  std::string line = fmt::format("  {}  {:<2} {}", name_of(dimension), name_of(grade), join(figures));
  if (grade != Grade::unmeasured && certificate.nodes.size() > 1) line += fmt::format(" (nodes: {})", join(parts));
  return line.erase(line.find_last_not_of(' ') + 1) + "\n";
}

std::string defect_lines(const Defect& defect) {
  const std::string subject = defect.node.empty() ? "cluster" : std::string(trim(defect.node + " " + defect.device));
  const std::string grade = defect.grade == Grade::unmeasured
                                ? "lost"
                                : fmt::format("{} {}", name_of(defect.dimension), name_of(defect.grade));
  return fmt::format("  {}, {}: {}\n      {}\n", subject, grade, printable(defect.summary, 300), defect.advice);
}

std::string gap_lines(const std::vector<Gap>& gaps) {
  std::string text;
  std::size_t metrics = 0;
  std::size_t listed = 0;
  for (const Gap& gap : gaps) {
    if (!gap.metric.empty()) {
      ++metrics;
    } else if (++listed <= most_listed) {
      const std::string where = gap.nodes.empty() ? "" : " on " + printable(join(gap.nodes), 60);
      text += fmt::format("  {}{}: {}\n", name_of(gap.dimension), where, printable(gap.reason, 300));
    }
  }
  if (listed > most_listed) text += fmt::format("  and {} more\n", listed - most_listed);
  if (metrics > 0) text += fmt::format("  {} of the metrics, which the certificate lists with their needs\n", metrics);
  return text.empty() ? "" : "Not measured:\n" + text;
}

}  // namespace

std::string certificate_summary(const Certificate& certificate) {
  std::map<std::string, int> models;
  for (const GradedNode& node : certificate.nodes) {
    for (const GradedDevice& graded : node.devices) {
      const Device& device = graded.device;
      const std::string gpu = device.model.empty() ? "GPU" : device.model;
      ++models[device.kind == DeviceKind::cpu ? "CPU" : gpu];
    }
  }
  std::string text = fmt::format("sanity-check certify: {}; {} node{}", name_of(certificate.verdict),
                                 certificate.nodes.size(), certificate.nodes.size() == 1 ? "" : "s");
  for (const auto& [model, count] : models) text += fmt::format(", {} x {}", count, model);
  if (certificate.burn_seconds > 0) text += fmt::format(", a burn of {:g} s", certificate.burn_seconds);
  text += fmt::format(", {:.0f} s in all\n", certificate.seconds);
  if (!certificate.unfinished.empty()) text += fmt::format("  It did not finish: {}.\n", certificate.unfinished);
  if (!certificate.drills.empty()) text += fmt::format("  Drills acted on it: {}.\n", join(certificate.drills));
  for (std::size_t index = 0; index < highlights.size(); ++index) {
    text += dimension_line(certificate, static_cast<Dimension>(index));
  }

  const auto& defects = certificate.fix_first;
  if (!defects.empty()) text += "Fix first:\n";
  for (std::size_t index = 0; index < std::min(most_listed, defects.size()); ++index)
    text += defect_lines(defects[index]);
  if (defects.size() > most_listed) text += fmt::format("  and {} more\n", defects.size() - most_listed);
  text += gap_lines(certificate.not_measured);
  if (!certificate.drained.empty()) text += fmt::format("Drained: {}\n", join(certificate.drained));
  return text;
}

}  // namespace sanity::certify
