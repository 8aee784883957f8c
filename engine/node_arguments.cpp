#include "engine/node_arguments.hpp"

#include <algorithm>
#include <random>
#include <set>

#include "core/config/hostlist.hpp"

namespace sanity::engine {
namespace {

bool is_length_of_time(const std::string& typed) {
  try {
    parse_duration(typed);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

}  // namespace

NodeArguments read_node_arguments(const Lines& lists, std::string wait) {
  constexpr std::string_view bare = "true";
  Lines hostlists;
  for (const std::string& typed : lists) {
    if (wait == bare && is_length_of_time(typed)) {
      wait = typed;
    } else {
      hostlists.push_back(typed);
    }
  }
  NodeArguments read;
  try {
    if (!wait.empty()) read.wait = wait == bare ? endless_wait : parse_duration(wait);
  } catch (const InputError& error) {
    throw InputError(std::string("--wait: ") + error.what());
  }
  std::set<std::string> seen;
  for (const std::string& node : expand_hostlist(join(hostlists, ","))) {
    if (seen.insert(node).second) read.nodes.push_back(node);
  }
  return read;
}

std::chrono::milliseconds pause_after_waiting(Clock::duration waited) {
  const auto pause = std::chrono::ceil<std::chrono::milliseconds>(std::clamp<Clock::duration>(waited / 20, 1s, 15s));
  // Unevenly, so that two commands that have reached for the same node do not do so again.
  return pause + std::chrono::milliseconds(std::random_device()() % 300);
}

}  // namespace sanity::engine
