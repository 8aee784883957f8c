#include "probes/checks/models/transformer.hpp"

#include <cmath>

#include <fmt/format.h>

#include "kernels/training/tokens.hpp"

namespace sanity::probes {
namespace {

constexpr float gpt_deviation = 0.02F;

std::string block_part(int number, std::string_view part) {
  return fmt::format("blocks.{}.{}", number, part);
}

Linear fan_out(TransformerKit& kit, std::string name, int times) {
  const int width = kit.shape.width;
  return {
      kit.workspace,
      kit.weights,
      kit.shape.tokens(),
      {.name = std::move(name), .whole = {times * width, width}, .deviation = gpt_deviation, .rows = kit.seat.tensor}};
}

Linear fan_in(TransformerKit& kit, std::string name, int times) {
  const int width = kit.shape.width;
  const float deviation = gpt_deviation / std::sqrt(2 * static_cast<float>(kit.shape.layers));
  return {
      kit.workspace,
      kit.weights,
      kit.shape.tokens(),
      {.name = std::move(name), .whole = {width, times * width}, .deviation = deviation, .columns = kit.seat.tensor}};
}

// With the rows ordered by position, the heads of all samples lie at even distances, so attention is a few stacked
// products on the activations as they are.
struct Heads {
  explicit Heads(const TransformerKit& kit)
      : size(kit.shape.width / kit.shape.heads),
        count(kit.shape.samples * kit.own_heads()),
        scale(1 / std::sqrt(static_cast<float>(size))),
        in_qkv{kit.shape.positions, size, kernels::NumberType::bf16, 3 * count * size, 3 * size},
        mixed{kit.shape.positions, size, kernels::NumberType::bf16, count * size, size},
        scores{kit.shape.positions, kit.shape.positions, kernels::NumberType::bf16, 0,
               kit.shape.positions * kit.shape.positions} {}

  kernels::Extent all_scores() const { return {count * scores.rows, scores.columns}; }
  Bf16* keys(Bf16* qkv) const { return qkv + size; }
  Bf16* values(Bf16* qkv) const { return keys(qkv) + size; }

  int size;
  int count;
  float scale;
  MatrixShape in_qkv;
  MatrixShape mixed;
  MatrixShape scores;
};

}  // namespace

TransformerKit::TransformerKit(Workspace& shop, const GptShape& size, Seat place)
    : workspace(shop),
      shape(size),
      seat(place),
      slots(std::min(size.microbatches, place.pipeline.count - place.pipeline.index)) {}

LayerNorm::LayerNorm(TransformerKit& kit, const std::string& name)
    : kit_(kit),
      gain_(kit.weights.add({name + ".weight", {1, kit.shape.width}, gpt_deviation, 1})),
      bias_(kit.weights.add({name + ".bias", {1, kit.shape.width}, gpt_deviation})),
      kept_(kit.slots) {
  for (Kept& kept : kept_)
    kept = {nullptr, kit.pool.take<kernels::Moments>(kit.shape.tokens()), kit.take(kit.shape.width).data()};
}

const Bf16* LayerNorm::forward(const Bf16* x, const Stride& stride) {
  Kept& kept = kept_[stride.slot];
  kept.x = x;
  kit_.workspace.launch(kernels::norm_rows, x, kernels::Extent{kit_.shape.tokens(), kit_.shape.width},
                        kit_.weights[gain_].values, kit_.weights[bias_].values, kept.moments, kept.y);
  return kept.y;
}

void LayerNorm::backward(const Bf16* bypass, Bf16* dx, const Stride& stride) {
  const Kept& kept = kept_[stride.slot];
  const kernels::Extent extent{kit_.shape.tokens(), kit_.shape.width};
  const Workspace& workspace = kit_.workspace;
  stride.trainer.sum(Direction::tensor, kit_.normed_gradient);
  const Bf16* dy = kit_.normed_gradient.data();
  workspace.launch(kernels::norm_rows_gradients, kept.x, extent, kept.moments, dy, workspace.scratch(),
                   kernels::Gradient{kit_.weights[gain_].gradient, stride.add},
                   kernels::Gradient{kit_.weights[bias_].gradient, stride.add});
  workspace.launch(kernels::norm_rows_back, kept.x, extent, kit_.weights[gain_].values, kept.moments, dy, bypass, dx);
}

TransformerBlock::TransformerBlock(TransformerKit& kit, int number)
    : kit_(kit),
      first_norm_(kit, block_part(number, "first_norm")),
      qkv_(fan_out(kit, block_part(number, "qkv"), 3)),
      mix_(fan_in(kit, block_part(number, "mix"), 1)),
      second_norm_(kit, block_part(number, "second_norm")),
      widen_(fan_out(kit, block_part(number, "widen"), 4)),
      narrow_(fan_in(kit, block_part(number, "narrow"), 4)),
      kept_(kit.slots) {
  const int own = kit.own_width();
  for (Kept& kept : kept_) {
    kept = {.qkv = kit.take(3 * own).data(),
            .attention = kit.take(kit.own_heads() * kit.shape.positions).data(),
            .mixed = kit.take(own).data(),
            .middle = kit.take(kit.shape.width),
            .widened = kit.take(4 * own).data(),
            .activated = kit.take(4 * own).data(),
            .y = kit.take(kit.shape.width)};
  }
}

std::span<Bf16> TransformerBlock::forward(const Bf16* x, const Stride& stride) {
  const Kept& kept = kept_[stride.slot];
  qkv_.forward(first_norm_.forward(x, stride), kept.qkv);
  attend(kept);
  mix_.forward(kept.mixed, kept.middle.data(), x);
  stride.trainer.sum(Direction::tensor, kept.middle);

  widen_.forward(second_norm_.forward(kept.middle.data(), stride), kept.widened);
  kit_.workspace.launch(kernels::gelu, kept.widened, kit_.wide_gradient.size(), kept.activated);
  narrow_.forward(kept.activated, kept.y.data(), kept.middle.data());
  stride.trainer.sum(Direction::tensor, kept.y);
  return kept.y;
}

void TransformerBlock::backward(Bf16* gradient, const Stride& stride) {
  const Kept& kept = kept_[stride.slot];
  Bf16* wide = kit_.wide_gradient.data();
  narrow_.backward(kept.activated, gradient, wide, stride.add);
  kit_.workspace.launch(kernels::gelu_back, kept.widened, kit_.wide_gradient.size(), wide);
  widen_.backward(second_norm_.output(stride), wide, kit_.normed_gradient.data(), stride.add);
  second_norm_.backward(gradient, gradient, stride);

  mix_.backward(kept.mixed, gradient, kept.mixed, stride.add);
  attend_back(kept, wide);
  qkv_.backward(first_norm_.output(stride), wide, kit_.normed_gradient.data(), stride.add);
  first_norm_.backward(gradient, gradient, stride);
}

void TransformerBlock::attend(const Kept& kept) {
  const Heads heads(kit_);
  Workspace& workspace = kit_.workspace;
  workspace.multiply({kept.qkv, heads.in_qkv}, {heads.keys(kept.qkv), heads.in_qkv.turned()},
                     {kept.attention, heads.scores}, {.scale = heads.scale}, heads.count);
  workspace.launch(kernels::causal_softmax, kept.attention, heads.all_scores());
  workspace.multiply({kept.attention, heads.scores}, {heads.values(kept.qkv), heads.in_qkv}, {kept.mixed, heads.mixed},
                     {}, heads.count);
}

void TransformerBlock::attend_back(const Kept& kept, Bf16* qkv_gradient) {
  const Heads heads(kit_);
  Workspace& workspace = kit_.workspace;
  Bf16* scores = kit_.score_gradient.data();
  workspace.multiply({kept.attention, heads.scores.turned()}, {kept.mixed, heads.mixed},
                     {heads.values(qkv_gradient), heads.in_qkv}, {}, heads.count);
  workspace.multiply({kept.mixed, heads.mixed}, {heads.values(kept.qkv), heads.in_qkv.turned()}, {scores, heads.scores},
                     {}, heads.count);
  workspace.launch(kernels::causal_softmax_back, kept.attention, heads.all_scores(), scores);
  workspace.multiply({scores, heads.scores}, {heads.keys(kept.qkv), heads.in_qkv}, {qkv_gradient, heads.in_qkv},
                     {.scale = heads.scale}, heads.count);
  workspace.multiply({scores, heads.scores.turned()}, {kept.qkv, heads.in_qkv},
                     {heads.keys(qkv_gradient), heads.in_qkv}, {.scale = heads.scale}, heads.count);
}

}  // namespace sanity::probes
