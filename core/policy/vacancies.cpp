#include "core/policy/vacancies.hpp"

namespace sanity::inline core {

Vacancies vacancies_for(const Names& had, std::size_t needed, const std::vector<UsableNode>& usable,
                        const std::set<std::string>& closed) {
  const std::set<std::string> own(had.begin(), had.end());
  std::set<std::string> kinds;
  std::set<std::string> lost = own;
  for (const UsableNode& node : usable) {
    if (lost.erase(node.name) > 0) kinds.insert(node.gres);
  }
  Vacancies vacancies{.needed = needed, .usable = usable.size()};
  std::ranges::set_difference(lost, closed, std::back_inserter(vacancies.lost));
  for (const UsableNode& node : usable) {
    if (closed.contains(node.name)) continue;
    if (own.contains(node.name)) {
      vacancies.healthy.push_back(node.name);
    } else if (kinds.empty() || kinds.contains(node.gres)) {
      vacancies.others.push_back(node.name);
      vacancies.free += node.idle ? 1 : 0;
    }
  }
  return vacancies;
}

Names nodes_to_hold(const Vacancies& vacancies) {
  if (!vacancies.can_ever_fit()) return {};
  const bool takes_all = vacancies.needed > vacancies.healthy.size() + 1 && vacancies.awaited() > 0;
  if (vacancies.healthy.empty() && !takes_all) return {};
  Names nodes = vacancies.healthy;
  nodes.insert(nodes.end(), vacancies.lost.begin(), vacancies.lost.end());
  nodes.insert(nodes.end(), vacancies.others.begin(), vacancies.others.end());
  // Never fewer: Slurm 22.05 passes over a job whose reservation is smaller than itself, even if it may go beyond.
  if (!takes_all) nodes.resize(std::min(nodes.size(), std::max(vacancies.needed, vacancies.healthy.size())));
  return nodes;
}

}  // namespace sanity::inline core
