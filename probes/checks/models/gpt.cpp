#include "probes/checks/models/gpt.hpp"

#include "kernels/patterns.hpp"

namespace sanity::probes {
namespace {

// A few hundred words, spread over the vocabulary, each mostly followed by the same other one. A sample's text depends
// only on its number, so that replicas together see what one with more microbatches would.
std::vector<int> write_text(const GptShape& shape, std::uint64_t replica) {
  const int words = std::min(256, shape.vocabulary);
  std::vector<int> text;
  for (int microbatch = 0; microbatch < shape.microbatches; ++microbatch) {
    const std::uint64_t first = (replica * shape.microbatches + microbatch) * shape.samples;
    std::vector<std::uint64_t> word(shape.samples);
    for (int position = 0; position <= shape.positions; ++position) {
      for (int sample = 0; sample < shape.samples; ++sample) {
        const std::uint64_t chance = kernels::patterns::noise(first + sample, position);
        word[sample] = (position == 0 || chance % 8 == 0 ? chance / 8 : 5 * word[sample] + 1) % words;
        text.push_back(static_cast<int>(word[sample]) * (shape.vocabulary / words));
      }
    }
  }
  return text;
}

}  // namespace

Gpt::Gpt(Workspace& workspace, const GptShape& shape, Seat seat)
    : kit_(workspace, shape, seat),
      text_(workspace.upload(kit_.pool, write_text(shape, numbered(workspace.seed, seat.data.index)))) {
  if (seat.pipeline.is_first()) {
    table_ = kit_.weights.add(
        {.name = "words.weight", .whole = {shape.vocabulary, shape.width}, .deviation = 0.02F, .rows = seat.tensor});
    places_ = kit_.weights.add({"places.weight", {shape.positions, shape.width}, 0.01F});
  }
  for (int layer = 0; layer < seat.pipeline.part_of(shape.layers); ++layer)
    blocks_.emplace_back(kit_, seat.pipeline.first_of(shape.layers) + layer);
  if (seat.pipeline.is_last()) {
    const auto per_token = [&](std::size_t count) {
      return std::span(kit_.pool.take<float>(count * shape.tokens()), count * shape.tokens());
    };
    const TensorSpec output{
        .name = "head", .whole = {shape.vocabulary, shape.width}, .deviation = 0.02F, .rows = seat.tensor};
    head_.emplace(Head{{kit_, "last_norm"},
                       {workspace, kit_.weights, shape.tokens(), output},
                       kit_.take(words().count).data(),
                       per_token(seat.tensor.count),
                       per_token(shape.microbatches)});
  }
  for (int slot = 0; slot < kit_.slots; ++slot) inputs_.push_back(kit_.take(shape.width));
  gradients_ = {kit_.take(shape.width), kit_.take(shape.width)};
}

std::span<const float> Gpt::compute_gradients(Trainer& trainer) {
  Handoff outgoing;
  for (const Pass& pass : schedule_passes(kit_.seat.pipeline, kit_.shape.microbatches)) {
    // In one call, or two stages that both have something to send would wait for each other.
    trainer.hand_on(outgoing, needed_for(pass));
    const Stride stride{trainer, pass.microbatch % kit_.slots, pass.microbatch > 0};
    outgoing = pass.forward ? forward(pass.microbatch, stride) : backward(pass.microbatch, stride);
  }
  trainer.hand_on(outgoing, {});
  return head_ ? head_->losses : std::span<float>();
}

kernels::Tokens Gpt::tokens(int microbatch) const {
  return {text_ + microbatch * passage(), kit_.shape.positions, kit_.shape.samples, kit_.shape.width};
}

kernels::Words Gpt::words() const {
  return {kit_.seat.tensor.first_of(kit_.shape.vocabulary), kit_.seat.tensor.part_of(kit_.shape.vocabulary)};
}

Handoff Gpt::needed_for(const Pass& pass) const {
  if (pass.forward ? kit_.seat.pipeline.is_first() : kit_.seat.pipeline.is_last()) return {};
  const auto& buffers = pass.forward ? inputs_ : gradients_;
  return {buffers[pass.microbatch % buffers.size()], pass.forward ? -1 : 1};
}

Handoff Gpt::forward(int microbatch, const Stride& stride) {
  const GptShape& shape = kit_.shape;
  const Seat& seat = kit_.seat;
  const Workspace& workspace = kit_.workspace;
  std::span<Bf16> x = inputs_[stride.slot];
  if (seat.pipeline.is_first()) {
    workspace.launch(kernels::embed, tokens(microbatch), words(), kit_.weights[table_].values,
                     seat.tensor.is_first() ? kit_.weights[places_].values : nullptr, x.data());
    stride.trainer.sum(Direction::tensor, x);
  }
  for (TransformerBlock& block : blocks_) x = block.forward(x.data(), stride);
  if (!head_) return {x, 1};

  head_->linear.forward(head_->norm.forward(x.data(), stride), head_->logits);
  const kernels::Logits logits{head_->logits, {shape.tokens(), words().count}, seat.tensor.index, seat.tensor.count};
  workspace.launch(kernels::total_logits, logits, head_->totals.data());
  stride.trainer.sum(Direction::tensor, head_->totals);
  const float weight =
      1 / static_cast<float>(shape.tokens()) / static_cast<float>(shape.microbatches * seat.data.count);
  workspace.launch(kernels::cross_entropy, logits, head_->totals.data(), tokens(microbatch).ids + shape.samples, weight,
                   &head_->losses[static_cast<std::size_t>(microbatch) * shape.tokens()]);
  return {};
}

Handoff Gpt::backward(int microbatch, const Stride& stride) {
  const std::span<Bf16> gradient = gradients_[microbatch % gradients_.size()];
  if (head_) {
    head_->linear.backward(head_->norm.output(stride), head_->logits, kit_.normed_gradient.data(), stride.add);
    head_->norm.backward(nullptr, gradient.data(), stride);
  }
  for (std::size_t layer = blocks_.size(); layer-- > 0;) blocks_[layer].backward(gradient.data(), stride);
  if (!kit_.seat.pipeline.is_first()) return {gradient, -1};
  kit_.workspace.launch(kernels::embed_back, tokens(microbatch), words(), gradient.data(),
                        kernels::Gradient{kit_.weights[table_].gradient, stride.add},
                        kernels::Gradient{kit_.weights[places_].gradient, stride.add});
  return {};
}

}  // namespace sanity::probes
