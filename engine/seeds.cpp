#include "engine/seeds.hpp"

#include <random>

#include "base/json.hpp"
#include "base/process.hpp"
#include "store/node_summary.hpp"

namespace sanity::engine {

Seed fresh_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<Seed>(0, largest_seed)(entropy);
}

Settings seeds_on_file(const Config& config, const std::string& node) {
  if (config.shared_dir.empty()) return {};
  const auto seeds = ask_detached([&] { return dump(store::read_node_summary(config, node).seeds); }, 3s);
  return seeds ? parse_json<Settings>(*seeds) : Settings();
}

}  // namespace sanity::engine
