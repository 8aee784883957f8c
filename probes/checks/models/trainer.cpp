#include "probes/checks/models/trainer.hpp"

#include <chrono>
#include <numeric>

#include <fmt/format.h>

#include "kernels/digest.hpp"
#include "kernels/faults.hpp"

namespace sanity::probes {
namespace {

constexpr std::size_t digests_per_block = 128;

std::span<std::uint64_t> digest_slot(const std::vector<PinnedMemory<std::uint64_t>>& blocks, std::size_t index) {
  return {blocks[index / digests_per_block].get() + index % digests_per_block * kernels::digest_parts,
          kernels::digest_parts};
}

}  // namespace

TrainingDrills TrainingDrills::take(Probe& probe, int position) {
  TrainingDrills drills;
  if (const auto slow = probe.take_drill("slow-model", position)) drills.slowdown = slow->slowdown;
  if (probe.take_drill("hang-model", position)) drills.stall_seconds = probe.stall_seconds();
  if (const auto wrong = probe.take_drill("wrong-gradient", position)) drills.flip_seed = wrong->seed;
  return drills;
}

void Trainer::warm_up() {
  ProcessGroups none;
  train(1, none);
  warm_ = true;
}

Training Trainer::train(int steps, ProcessGroups& groups, const std::function<void()>& after_step) {
  groups_ = &groups;
  model_.weights().reset();
  Training training;
  for (int step = 0; step < steps; ++step) {
    DrillEffect effect;
    if (warm_ && step == 1) effect.stall_seconds = std::exchange(drills_.stall_seconds, 0);
    if (warm_ && drills_.flip_seed && step == seeded_victim(*drills_.flip_seed, steps))
      effect.flip = seeded_flip(*std::exchange(drills_.flip_seed, std::nullopt), 32);

    const std::string doing = fmt::format("step {}", step + 1);
    if (!warm_) {
      probe_.on_host("the loading of kernels");
    } else if (groups.can_block() && step == 0) {
      // NCCL connects to a peer when it first needs it.
      probe_.on_device_at_length(doing);
    } else {
      probe_.on_device(doing);
    }
    const auto began = std::chrono::steady_clock::now();
    queue_step(step, effect);
    const std::chrono::duration<double> queueing = std::chrono::steady_clock::now() - began;
    if (step + 1 == steps) note(Provenance::computed, std::as_bytes(model_.weights().values()));
    mark();
    probe_.on_device(doing);
    groups.wait(marks_[marked_ - 1], doing);
    read_step(training, step);
    training.steps.back().queueing_seconds = queueing.count();
    if (after_step) after_step();
  }
  return training;
}

Replayed Trainer::train_twice(int steps, ProcessGroups& groups) {
  if (!warm_) warm_up();
  Replayed runs{.first = train(steps, groups)};
  workspace_.moved = true;
  runs.replay = train(steps, groups);
  workspace_.moved = false;
  return runs;
}

void Trainer::queue_step(int step, const DrillEffect& effect) {
  const Weights& weights = model_.weights();
  marked_ = 0;
  noted_.clear();
  begin_computing();
  losses_ = model_.compute_gradients(*this);
  workspace_.gpu().corrupt(effect, weights.gradients().data(), weights.gradients().size(), 32);
  if (seat_.data.count == 1) note(Provenance::computed, std::as_bytes(weights.gradients()));
  sum(Direction::data, weights.gradients());
  weights.update(model_.schedule(step));
  workspace_.gpu().stall(effect);
  end_computing();
}

void Trainer::read_step(Training& training, int step) {
  const std::vector<float> losses = workspace_.gpu().fetch(losses_.data(), losses_.size(), "the reading of the loss");
  StepRecord& record = training.steps.emplace_back();
  record.loss = std::accumulate(losses.begin(), losses.end(), 0.0);
  const std::size_t last_end = marked_ - 2;
  record.seconds = marks_[last_end].seconds_since(marks_.front());
  for (std::size_t end = 1; end < last_end; end += 2)
    record.waiting_seconds += marks_[end + 1].seconds_since(marks_[end]);
  for (std::size_t index = 0; index < noted_.size(); ++index) {
    const auto parts = digest_slot(digests_, index);
    training.trail.push_back({noted_[index], step + 1, std::reduce(parts.begin(), parts.end())});
  }
}

template <typename Element>
void Trainer::sum(Direction direction, std::span<Element> elements, cudaDataType type) {
  if ((direction == Direction::tensor ? seat_.tensor : seat_.data).count == 1) return;
  note(Provenance::computed, std::as_bytes(elements));
  end_computing();
  groups_->sum(direction, elements.data(), elements.size(), type);
  begin_computing();
  note(Provenance::summed, std::as_bytes(elements));
}

template void Trainer::sum(Direction, std::span<Bf16>, cudaDataType);
template void Trainer::sum(Direction, std::span<float>, cudaDataType);

void Trainer::hand_on(const Handoff& outgoing, const Handoff& incoming) {
  if (outgoing.elements.empty() && incoming.elements.empty()) return;
  note(Provenance::sent, std::as_bytes(outgoing.elements));
  end_computing();
  groups_->hand_on(outgoing, incoming);
  begin_computing();
  note(Provenance::received, std::as_bytes(incoming.elements));
}

void Trainer::note(Provenance provenance, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  if (noted_.size() == digests_.size() * digests_per_block)
    digests_.push_back(allocate_pinned<std::uint64_t>(digests_per_block * kernels::digest_parts));
  workspace_.launch(kernels::digest, bytes.data(), bytes.size(), digest_slot(digests_, noted_.size()).data());
  noted_.push_back(provenance);
}

void Trainer::begin_computing() {
  mark();
  if (drills_.slowdown > 1) workspace_.launch(kernels::note_time, began_.get());
}

void Trainer::end_computing() {
  if (drills_.slowdown > 1) workspace_.launch(kernels::stretch, began_.get(), drills_.slowdown);
  mark();
}

void Trainer::mark() {
  if (marked_ == marks_.size()) marks_.emplace_back();
  marks_[marked_++].record(workspace_.stream());
}

}  // namespace sanity::probes
