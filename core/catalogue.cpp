#include "core/catalogue.hpp"

#include <algorithm>
#include <set>

namespace sanity {
namespace {

constexpr auto all_checks = std::to_array<Check>({
    {"gemm", CheckKind::compute, "tflops", "TFLOP/s", "matrix products on every GPU: exact results, and speed"},
    {"allreduce", CheckKind::communication, "busbw_gb_per_s", "GB/s busbw",
     "an all-reduce over all of the job's GPUs: exact results, and bus bandwidth"},
});

constexpr auto all_parameters = std::to_array<Parameter>({
    {"gemm.extra-products", false, 0, 10'000, "more products to verify after the timed ones"},
    {"allreduce.size", true, 1 << 10, std::int64_t{8} << 30, "bytes reduced per GPU, as in 256M"},
    {"allreduce.iterations", false, 1, 10'000, "timed all-reduces"},
});

template <typename Table>
std::vector<std::string_view> names_in(const Table& table) {
  std::vector<std::string_view> found;
  found.reserve(table.size());
  for (const auto& row : table) found.push_back(row.name);
  return found;
}

std::string row(std::string_view name, std::string_view text) {
  std::string line = "  " + std::string(name);
  line.resize(std::max<std::size_t>(line.size() + 1, 24), ' ');
  return line.append(text) + "\n";
}

}  // namespace

std::span<const Check> checks() {
  return all_checks;
}

const std::vector<Preset>& presets() {
  static const std::vector<Preset> all = {
      {"passive", {}},
      {"default", {"gemm", "allreduce"}},
      {"quick", {"gemm", "allreduce"}},
      {"full", {"gemm", "allreduce"}},
  };
  return all;
}

std::span<const Parameter> parameters() {
  return all_parameters;
}

const Check& find_check(std::string_view name) {
  const auto* exact = std::ranges::find(all_checks, name, &Check::name);
  return exact != all_checks.end() ? *exact : all_checks.at(choose("check", name, names_in(all_checks)));
}

std::vector<std::string> expand_checks(const std::vector<std::string>& typed) {
  auto choices = names_in(all_checks);
  for (const Preset& preset : presets()) choices.push_back(preset.name);

  std::set<std::string_view> chosen;
  for (const std::string& word : typed) {
    const std::size_t index = choose("check", word, choices);
    if (index < all_checks.size()) {
      chosen.insert(choices[index]);
    } else {
      const auto& members = presets()[index - all_checks.size()].checks;
      chosen.insert(members.begin(), members.end());
    }
  }
  std::vector<std::string> ordered;
  for (const Check& check : all_checks) {
    if (chosen.contains(check.name)) ordered.emplace_back(check.name);
  }
  return ordered;
}

std::string describe_catalogue() {
  std::string text = "Checks:\n";
  for (const Check& check : all_checks) text += row(check.name, check.description);
  text += "Presets:\n";
  for (const Preset& preset : presets()) {
    text += row(preset.name, preset.checks.empty() ? "no checks" : join(preset.checks));
  }
  text += row("none", "drops the site's default checks; its required ones still run");
  text += "Parameters, for --sanity-check-set=CHECK.KEY=VALUE:\n";
  for (const Parameter& parameter : all_parameters) text += row(parameter.name, parameter.description);
  return text;
}

}  // namespace sanity
