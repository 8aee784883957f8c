#include "core/catalogue/catalogue.hpp"

#include <algorithm>
#include <functional>
#include <set>

namespace sanity::inline core {
namespace {

template <typename Table>
std::vector<std::string_view> names_in(const Table& table) {
  std::vector<std::string_view> found;
  found.reserve(table.size());
  for (const auto& row : table) found.push_back(row.name);
  return found;
}

template <typename Item>
std::vector<Item> of_all_checks(std::vector<Item> Check::* list, const auto& name) {
  std::vector<Item> all;
  for (const Check& check : checks()) {
    for (const Item& item : check.*list) {
      if (std::ranges::count(all, std::invoke(name, item), name) == 0) all.push_back(item);
    }
  }
  return all;
}

std::string row(std::string_view name, std::string_view text) {
  std::string line = "  " + std::string(name);
  line.resize(std::max<std::size_t>(line.size() + 1, 30), ' ');
  return line.append(text) + "\n";
}

}  // namespace

const std::vector<Preset>& presets() {
  static const std::vector<Preset> all = [] {
    std::vector<Preset> nested = {{"passive"}, {"default"}, {"quick"}, {"full"}};
    auto in_order = std::vector(checks().begin(), checks().end());
    std::ranges::stable_sort(in_order, {}, &Check::preset);
    for (const Check& check : in_order) {
      for (auto level = static_cast<std::size_t>(check.preset); level < nested.size(); ++level)
        nested[level].checks.emplace_back(check.name);
    }
    return nested;
  }();
  return all;
}

const std::vector<Parameter>& parameters() {
  static const auto all = of_all_checks(&Check::parameters, &Parameter::name);
  return all;
}

const std::vector<std::string_view>& drills() {
  static const auto all = of_all_checks(&Check::drills, std::identity());
  return all;
}

const Check* look_up_check(std::string_view name) {
  const auto found = std::ranges::find(checks(), name, &Check::name);
  return found == checks().end() ? nullptr : &*found;
}

const Check& find_check(std::string_view name) {
  const Check* exact = look_up_check(name);
  return exact ? *exact : checks()[choose("check", name, names_in(checks()))];
}

std::string_view find_drill(std::string_view name) {
  return drills().at(choose("fault", name, drills()));
}

bool is_joint(std::string_view check) {
  return find_check(check).scope != Scope::node;
}

std::vector<std::string> expand_checks(const std::vector<std::string>& typed) {
  auto choices = names_in(checks());
  for (const Preset& preset : presets()) choices.push_back(preset.name);

  std::set<std::string_view> chosen;
  for (const std::string& word : typed) {
    const std::size_t index = choose("check", word, choices);
    if (index < checks().size()) {
      chosen.insert(choices[index]);
    } else {
      const auto& members = presets()[index - checks().size()].checks;
      chosen.insert(members.begin(), members.end());
    }
  }
  std::vector<std::string> ordered;
  for (const Check& check : checks()) {
    if (chosen.contains(check.name)) ordered.emplace_back(check.name);
  }
  return ordered;
}

std::string describe_catalogue() {
  std::string text = "Checks:\n";
  for (const Check& check : checks()) text += row(check.name, check.description);
  text += "Presets:\n";
  for (const Preset& preset : presets()) {
    text += row(preset.name, join(preset.checks));
  }
  text += row("none", "drops the checks that the site gives every job; its required ones still run");
  text += "Parameters, for --sanity-check-set=CHECK.KEY=VALUE:\n";
  for (const Parameter& parameter : parameters()) text += row(parameter.name, parameter.description);
  return text;
}

}  // namespace sanity::inline core
