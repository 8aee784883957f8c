// Runs a model's training steps on one rank, and replays them.
#pragma once

#include <deque>

#include "probes/checks/models/training.hpp"
#include "probes/checks/models/weights.hpp"

namespace sanity::probes {

enum class Direction : std::uint8_t { tensor, data };

// Activations on their way to or from the next stage (1) or the one before (-1). Empty if there are none.
struct Handoff {
  std::span<Bf16> elements;
  int neighbour = 0;
};

// A rank's process groups. These plain ones have no other member, for a rank that trains by itself.
class ProcessGroups {
 public:
  virtual ~ProcessGroups() = default;

  // Both queue their work on the GPU's stream.
  virtual void sum(Direction /*direction*/, void* /*elements*/, std::size_t /*count*/, cudaDataType /*type*/) {}
  virtual void hand_on(const Handoff& /*outgoing*/, const Handoff& /*incoming*/) {}
  virtual void wait(const Mark& mark, std::string_view doing) { require(cudaEventSynchronize(mark.get()), doing); }
  // Whether the calls above can wait for another node.
  virtual bool can_block() const { return false; }
};

class Trainer;

// One rank's piece of a model, with its batch. Every step sees the same batch, so that the loss must fall.
class Model {
 public:
  virtual ~Model() = default;

  virtual Weights& weights() = 0;
  // Queues the forward and backward passes. Returns the loss of each row, weighted so that all ranks' add up to the
  // mean.
  virtual std::span<const float> compute_gradients(Trainer& trainer) = 0;
  virtual kernels::Schedule schedule(int step) const = 0;
};

// What drills do to one GPU's training.
struct TrainingDrills {
  // Takes those that are ordered for the GPU at this position.
  static TrainingDrills take(Probe& probe, int position);

  double slowdown = 1;
  int stall_seconds = 0;
  std::optional<std::uint64_t> flip_seed;
};

// Runs a model's steps, with computing and waiting timed apart, and a digest of all that enters and leaves the GPU.
class Trainer {
 public:
  Trainer(const Probe& probe, Workspace& workspace, Model& model, Seat seat, TrainingDrills drills = {})
      : probe_(probe), workspace_(workspace), model_(model), seat_(seat), drills_(drills) {}

  // One step that waits for nobody, after which all kernels are loaded and all memory is taken. Either could otherwise
  // hold up a GPU that another is waiting for.
  void warm_up();
  // From the first weights. `after_step` is for tests.
  Training train(int steps, ProcessGroups& groups, const std::function<void()>& after_step = {});
  // The second time on other SMs.
  Replayed train_twice(int steps, ProcessGroups& groups);

  // For the model.
  void sum(Direction direction, std::span<Bf16> elements) { sum(direction, elements, CUDA_R_16BF); }
  void sum(Direction direction, std::span<float> elements) { sum(direction, elements, CUDA_R_32F); }
  void hand_on(const Handoff& outgoing, const Handoff& incoming);

 private:
  template <typename Element>
  void sum(Direction direction, std::span<Element> elements, cudaDataType type);
  void queue_step(int step, const DrillEffect& effect);
  void read_step(Training& training, int step);
  void note(Provenance provenance, std::span<const std::byte> bytes);
  void begin_computing();
  void end_computing();
  void mark();

  const Probe& probe_;
  Workspace& workspace_;
  Model& model_;
  Seat seat_;
  TrainingDrills drills_;
  ProcessGroups* groups_ = nullptr;
  bool warm_ = false;

  // Of the step in progress. The marks begin and end each stretch of computing in turn.
  std::deque<Mark> marks_;
  std::size_t marked_ = 0;
  std::vector<Provenance> noted_;
  std::vector<PinnedMemory<std::uint64_t>> digests_;
  std::span<const float> losses_;
  DeviceMemory<std::int64_t> began_ = allocate_on_device<std::int64_t>(1);
};

}  // namespace sanity::probes
