// The sizes of the models. Their batches are each replica's, so more GPUs do more work and not less each.
#pragma once

#include <cstddef>
#include <string>

namespace sanity::probes {

struct GptShape {
  int layers;
  int width;
  int heads = 16;
  int vocabulary = 8192;
  int positions = 256;
  int samples = 32;  // in one microbatch
  int microbatches = 1;

  int tokens() const { return samples * positions; }
  // Of one replica's step, with attention counted in full, as it is computed.
  double flops() const;
  // No less than one rank needs, in any layout.
  std::size_t bytes() const;
  std::string describe() const;
};

constexpr GptShape minigpt_shape{.layers = 4, .width = 2048};
constexpr GptShape megatron_shape{.layers = 8, .width = 1024, .microbatches = 4};

struct ResnetShape {
  int images = 128;
  int side = 224;
  int classes = 1000;

  double flops() const;
  std::size_t bytes() const;
  std::string describe() const;
};

// These make the batch smaller, and a GPT then narrower, until it fits. They throw ProbeFailure if nothing does.
GptShape fitted(GptShape shape, std::size_t free_bytes);
ResnetShape fitted(ResnetShape shape, std::size_t free_bytes);

}  // namespace sanity::probes
