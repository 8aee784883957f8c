// The layers of a GPT. A pass keeps what its backward pass needs in one of several slots, one for each microbatch in
// flight. Activations have a row for each token, by position and then by sample.
#pragma once

#include "probes/checks/models/linear.hpp"
#include "probes/checks/models/shapes.hpp"
#include "probes/checks/models/trainer.hpp"

namespace sanity::probes {

// What the layers of one rank are made with, and the buffers that they take turns to use.
struct TransformerKit {
  TransformerKit(Workspace& shop, const GptShape& size, Seat place);

  std::span<Bf16> take(int columns) {
    const std::size_t count = kernels::Extent{shape.tokens(), columns}.size();
    return {pool.take<Bf16>(count), count};
  }
  int own_width() const { return shape.width / seat.tensor.count; }
  int own_heads() const { return shape.heads / seat.tensor.count; }

  Workspace& workspace;
  GptShape shape;
  Seat seat;
  int slots;
  Weights weights{workspace, Optimiser::adamw};
  Pool pool = workspace.new_pool();
  std::span<Bf16> wide_gradient = take(4 * own_width());
  std::span<Bf16> normed_gradient = take(shape.width);
  std::span<Bf16> score_gradient = take(own_heads() * shape.positions);
};

// One pass of one microbatch.
struct Stride {
  Trainer& trainer;
  int slot;
  bool add;  // to the gradients of earlier microbatches
};

class LayerNorm {
 public:
  LayerNorm(TransformerKit& kit, const std::string& name);

  const Bf16* forward(const Bf16* x, const Stride& stride);
  const Bf16* output(const Stride& stride) const { return kept_[stride.slot].y; }
  // Sums the kit's `normed_gradient` over the tensor ranks, and carries it back. `dx` gets that, and `bypass`.
  void backward(const Bf16* bypass, Bf16* dx, const Stride& stride);

 private:
  struct Kept {
    const Bf16* x;
    kernels::Moments* moments;
    Bf16* y;
  };

  TransformerKit& kit_;
  Tensor gain_;
  Tensor bias_;
  std::vector<Kept> kept_;
};

// Attention and an MLP. As in Megatron-LM, each is divided by outputs on the way in and by inputs on the way out,
// and so needs one all-reduce in each pass.
class TransformerBlock {
 public:
  TransformerBlock(TransformerKit& kit, int number);

  std::span<Bf16> forward(const Bf16* x, const Stride& stride);
  // In place, from the output's gradient to the input's.
  void backward(Bf16* gradient, const Stride& stride);

 private:
  struct Kept {
    Bf16* qkv;  // by head, then query, key and value
    Bf16* attention;
    Bf16* mixed;
    std::span<Bf16> middle;
    Bf16* widened;
    Bf16* activated;
    std::span<Bf16> y;
  };

  void attend(const Kept& kept);
  // From the gradient in `mixed` to that of `qkv`.
  void attend_back(const Kept& kept, Bf16* qkv_gradient);

  TransformerKit& kit_;
  LayerNorm first_norm_;
  Linear qkv_;
  Linear mix_;
  LayerNorm second_norm_;
  Linear widen_;
  Linear narrow_;
  std::vector<Kept> kept_;
};

}  // namespace sanity::probes
