// How a model is divided among ranks.
#pragma once

#include <string>
#include <vector>

namespace sanity::probes {

// One rank's part in one direction.
struct Share {
  int index = 0;
  int count = 1;

  bool is_first() const { return index == 0; }
  bool is_last() const { return index + 1 == count; }
  // Of `total` things in a row, the first that this rank holds, and how many.
  int first_of(int total) const { return total * index / count; }
  int part_of(int total) const { return total * (index + 1) / count - first_of(total); }
};

struct Seat {
  Share tensor;
  Share data;
  Share pipeline;
};

// Ranks count through the tensor direction first, which so stays within a node, and through the pipeline last.
struct Layout {
  int tensor = 1;
  int pipeline = 1;
  int data = 1;

  int ranks() const { return tensor * pipeline * data; }
  Seat seat_of(int rank) const {
    return {{rank % tensor, tensor}, {rank / tensor % data, data}, {rank / tensor / data, pipeline}};
  }
  int rank_of(const Seat& seat) const {
    return (seat.pipeline.index * data + seat.data.index) * tensor + seat.tensor.index;
  }
  // NCCL connects each direction between two ranks on its first use, and both must open the same ones in the same call.
  // With one microbatch a stage would open both at once, and the next stage only one.
  int least_microbatches() const { return pipeline > 1 ? 2 : 1; }
  bool operator==(const Layout&) const = default;
};

// What the job's owner has set; 0 leaves the choice open.
struct LayoutWish {
  int tensor = 0;
  int pipeline = 0;
};

// Any nodes with any GPUs have one. A wish that does not divide them is passed over.
Layout choose_layout(const std::vector<int>& gpus_by_node, LayoutWish wish);
// "tensor 2 x pipeline 2 x data 4", and what became of the wish if it was passed over.
std::string describe_layout(const Layout& layout, LayoutWish wish);

struct Pass {
  bool forward;
  int microbatch;
};

// Megatron-LM's "one forward, one backward", with which a stage holds no more microbatches than there are stages
// from it to the last.
std::vector<Pass> schedule_passes(Share stage, int microbatches);

}  // namespace sanity::probes
