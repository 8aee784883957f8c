#include "probes/checks/models/recipes.hpp"

#include <algorithm>
#include <numeric>

#include "probes/checks/models/fitness.hpp"
#include "probes/checks/models/gpt.hpp"
#include "probes/checks/models/resnet.hpp"

namespace sanity::probes {
namespace {

ModelMaker maker_of(const GptShape& shape) {
  return {shape.describe(), shape.flops(),
          [shape](Libraries& libraries, Seat seat) { return std::make_unique<Gpt>(libraries.workspace, shape, seat); }};
}

ModelMaker maker_of(const ResnetShape& shape) {
  return {shape.describe(), shape.flops(), [shape](Libraries& libraries, Seat seat) {
            if (!libraries.convolutions) libraries.convolutions.emplace(libraries.workspace.gpu());
            return std::make_unique<Resnet>(libraries.workspace, *libraries.convolutions, shape, seat.data);
          }};
}

}  // namespace

Recipe choose_recipe(const Probe& probe, const std::vector<int>& gpus_by_node, std::size_t free_bytes) {
  const auto setting = [&](const std::string& key, int otherwise) {
    return static_cast<int>(probe.setting(probe.result.check + "." + key, otherwise));
  };
  const int steps = setting("steps", default_training_steps);
  if (probe.result.check == "resnet") {
    const int ranks = std::reduce(gpus_by_node.begin(), gpus_by_node.end());
    const ModelMaker resnet = maker_of(fitted(ResnetShape(), free_bytes));
    return {{.data = ranks}, "data " + std::to_string(ranks), steps, resnet, resnet};
  }
  const LayoutWish wish{setting("tensor", 0), setting("pipeline", 0)};
  const Layout layout = choose_layout(gpus_by_node, wish);
  GptShape shape = megatron_shape;
  shape.microbatches = std::max(layout.least_microbatches(), setting("microbatches", shape.microbatches));
  shape.samples = setting("samples", shape.samples);
  shape = fitted(shape, free_bytes);
  GptShape rehearsal = shape;
  rehearsal.microbatches = 2;
  return {layout, describe_layout(layout, wish), steps, maker_of(shape), maker_of(rehearsal)};
}

}  // namespace sanity::probes
