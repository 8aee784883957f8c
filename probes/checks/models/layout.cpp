#include "probes/checks/models/layout.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include <fmt/format.h>

namespace sanity::probes {
namespace {

constexpr int widest_tensor = 8;
constexpr int deepest_pipeline = 4;

// A stage for each node or more, and two replicas where there are nodes enough for both.
int choose_pipeline(int groups, int nodes) {
  for (int stages = std::min(deepest_pipeline, nodes >= 4 ? nodes / 2 : nodes); stages > 1; --stages) {
    if (groups % stages == 0) return stages;
  }
  return 1;
}

}  // namespace

Layout choose_layout(const std::vector<int>& gpus_by_node, LayoutWish wish) {
  const int ranks = std::reduce(gpus_by_node.begin(), gpus_by_node.end());
  // The heads must divide evenly too.
  if (!std::has_single_bit(static_cast<unsigned>(wish.tensor)) || ranks % wish.tensor != 0) wish.tensor = 0;
  if (wish.pipeline > 0 && ranks / std::max(1, wish.tensor) % wish.pipeline != 0) wish.pipeline = 0;

  int tensor = std::gcd(widest_tensor, ranks / std::max(1, wish.pipeline));
  for (const int gpus : gpus_by_node) tensor = std::gcd(tensor, gpus);
  if (wish.tensor > 0) tensor = wish.tensor;
  const int pipeline =
      wish.pipeline > 0 ? wish.pipeline : choose_pipeline(ranks / tensor, static_cast<int>(gpus_by_node.size()));
  return {tensor, pipeline, ranks / tensor / pipeline};
}

std::string describe_layout(const Layout& layout, LayoutWish wish) {
  std::string text = fmt::format("tensor {} x pipeline {} x data {}", layout.tensor, layout.pipeline, layout.data);
  if (wish.tensor > 0 && wish.tensor != layout.tensor) text += fmt::format(", as tensor {} does not fit", wish.tensor);
  if (wish.pipeline > 0 && wish.pipeline != layout.pipeline)
    text += fmt::format(", as pipeline {} does not fit", wish.pipeline);
  return text;
}

std::vector<Pass> schedule_passes(Share stage, int microbatches) {
  const int ahead = stage.count - stage.index - 1;
  std::vector<Pass> passes;
  for (int microbatch = 0; microbatch < microbatches + ahead; ++microbatch) {
    if (microbatch < microbatches) passes.push_back({true, microbatch});
    if (microbatch >= ahead) passes.push_back({false, microbatch - ahead});
  }
  return passes;
}

}  // namespace sanity::probes
