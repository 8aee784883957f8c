// One rank's piece of a GPT-2-style model. The output layer has weights of its own, and like the embedding it is
// divided among the tensor ranks by word.
#pragma once

#include "kernels/training/tokens.hpp"
#include "probes/checks/models/transformer.hpp"

namespace sanity::probes {

class Gpt : public Model {
 public:
  Gpt(Workspace& workspace, const GptShape& shape, Seat seat);

  Weights& weights() override { return kit_.weights; }
  std::span<const float> compute_gradients(Trainer& trainer) override;
  kernels::Schedule schedule(int step) const override { return {step, 5e-5F, 0.1F}; }

  // By microbatch, with one position more than the model has: each token's target is the next one.
  std::span<const int> text() const { return {text_, static_cast<std::size_t>(kit_.shape.microbatches) * passage()}; }

 private:
  struct Head {
    LayerNorm norm;
    Linear linear;
    Bf16* logits;
    std::span<float> totals;
    std::span<float> losses;
  };

  std::size_t passage() const { return kit_.shape.tokens() + kit_.shape.samples; }
  kernels::Tokens tokens(int microbatch) const;
  kernels::Words words() const;
  // Each returns what the neighbouring stage needs, if there is one.
  Handoff forward(int microbatch, const Stride& stride);
  Handoff backward(int microbatch, const Stride& stride);
  Handoff needed_for(const Pass& pass) const;

  TransformerKit kit_;
  int* text_;
  Tensor table_;
  Tensor places_;
  std::deque<TransformerBlock> blocks_;
  std::optional<Head> head_;
  std::vector<std::span<Bf16>> inputs_;     // by slot
  std::vector<std::span<Bf16>> gradients_;  // two, since the next is received while the last is sent
};

}  // namespace sanity::probes
