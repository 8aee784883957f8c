#include "benchmarks/watch/simulated_job.hpp"

#include <algorithm>

namespace sanity::simulation {
namespace {

// Of a step's work.
constexpr double forward_share = 0.32;
constexpr double backward_share = 0.64;
constexpr double optimizer_share = 0.04;

constexpr std::array bucket_megabytes = {9, 25, 25, 25, 25, 25, 25, 40};
constexpr int buckets = bucket_megabytes.size();
constexpr int tensor_layers = 8;
constexpr int sharded_layers = 12;
constexpr int pipeline_stages = 4;
constexpr int microbatches = 8;
constexpr std::uint64_t megabyte = 1 << 20;
constexpr double latency = 50e-6;

Signature signature_for(NcclCall call, std::uint64_t bytes) {
  return signature_of(call, 1, bytes, 0);
}

int group_of(const JobShape& shape) {
  if (shape.model == Model::tensor) return std::min(8, shape.ranks / 2);
  return shape.model == Model::pipeline ? pipeline_stages : 1;
}

}  // namespace

SimulatedJob::SimulatedJob(const JobShape& shape, std::uint64_t seed)
    : shape_(shape), group_(group_of(shape)), dice_(seed), ranks_(shape.ranks) {
  for (Rank& rank : ranks_) {
    rank.lasting = 1 + dice_.normal(shape.spread);
    rank.wander = dice_.normal(shape.wander);
    rank.working_until = dice_.uniform();
  }
}

std::vector<QueueState> SimulatedJob::queues_of(int rank) const {
  const int place = rank % group_;
  const auto name = [](Slot slot, int which) { return next_digest(next_digest(0, slot), which); };
  const auto collectives = [&](Slot slot, int which, int own, int size) {
    return QueueState{{name(slot, which), QueueKind::collectives, own}, size};
  };
  std::vector queues{collectives(world, 0, rank, shape_.ranks),
                     collectives(data, place, rank / group_, shape_.ranks / group_)};
  if (group_ == 1) return queues;
  for (const Slot slot : {tensor, stages}) queues.push_back(collectives(slot, rank / group_, place, group_));
  if (shape_.model != Model::pipeline) return queues;
  for (const int peer : {place + 1, place - 1}) {
    for (const QueueKind kind : {QueueKind::sends, QueueKind::recvs})
      queues.push_back({{name(stages, rank / group_), kind, place, (peer + group_) % group_}, group_});
  }
  return queues;
}

double SimulatedJob::horizon() const {
  return std::ranges::min_element(ranks_, {}, &Rank::working_until)->working_until;
}

void SimulatedJob::draw_paces() {
  const auto drift = [&](double& value, double deviation) {
    constexpr double kept = 1 - 1.0 / 60;
    if (deviation > 0) value = kept * value + dice_.normal(deviation * std::sqrt(1 - kept * kept));
    return value;
  };
  const double common = std::exp(drift(common_pace_, 0.03) + dice_.normal(0.01));
  // A garbage collection, or a batch that comes late. A large job that had more would hardly run.
  const double stall_chance = std::min(0.005, 0.2 / shape_.ranks);
  for (Rank& rank : ranks_) {
    rank.pace = common * rank.lasting * std::exp(drift(rank.wander, shape_.wander) + dice_.normal(shape_.jitter));
    if (dice_.uniform() < stall_chance) rank.working_until += dice_.lognormal(0.2 * shape_.step_seconds, 1);
  }
}

void SimulatedJob::work(Rank& rank, double share) {
  rank.working_until += share * shape_.step_seconds * rank.pace * std::abs(1 + dice_.normal(shape_.jitter));
}

void SimulatedJob::work(double share) {
  for (Rank& rank : ranks_) work(rank, share);
}

void SimulatedJob::wait() {
  for (Rank& rank : ranks_) rank.working_until = std::max(rank.working_until, rank.talking_until);
}

// The work goes on beside it, until `wait`.
void SimulatedJob::collective(Slot slot, NcclCall call, std::uint64_t bytes, double share) {
  const int stride = slot == data ? group_ : 1;
  const int size = slot == world || slot == data ? shape_.ranks / stride : group_;
  for (int which = 0; which < shape_.ranks / size; ++which) {
    const auto member = [&](int i) -> Rank& { return ranks_[(slot == data ? which : which * size) + i * stride]; };
    // The first and the last stage have the embeddings too.
    const bool is_end = shape_.model == Model::pipeline && slot == data && (which == 0 || which == group_ - 1);
    const Signature signature = signature_for(call, bytes + (is_end ? (which + 1) * megabyte : 0));
    double last = 0;
    for (int i = 0; i < size; ++i) last = std::max({last, member(i).working_until, member(i).talking_until});
    const double end = last + latency + dice_.lognormal(share * shape_.step_seconds, 0.05);
    for (int i = 0; i < size; ++i) {
      Rank& rank = member(i);
      const double started = std::max(rank.working_until, rank.talking_until);
      rank.talking_until = end + latency * dice_.uniform();
      rank.operations.push_back({slot, signature, rank.working_until, started, rank.talking_until});
    }
  }
}

// `transfer` is the time of all buckets, as a share of the backward pass.
void SimulatedJob::data_parallel_step(double transfer) {
  work(forward_share);
  for (const int megabytes : bucket_megabytes) {
    work(backward_share / buckets);
    collective(data, NcclCall::all_reduce, megabytes * megabyte, transfer * backward_share / buckets);
  }
}

void SimulatedJob::tensor_pass(double share) {
  for (int layer = 0; layer < tensor_layers; ++layer) {
    work(share / tensor_layers);
    collective(tensor, NcclCall::all_reduce, 64 * megabyte, 0.01);
    wait();
  }
}

// As a share of a layer's forward pass.
double SimulatedJob::sharded_gather() const {
  return (shape_.model == Model::fsdp ? 0.5 : 0.9) * forward_share / sharded_layers;
}

// Each layer is gathered while the one before it works.
void SimulatedJob::sharded_forward(double gather) {
  collective(data, NcclCall::all_gather, 3 * megabyte, gather);
  collective(data, NcclCall::all_gather, 2 * megabyte, gather);
  for (int layer = 0; layer < sharded_layers; ++layer) {
    wait();
    if (layer + 1 < sharded_layers) collective(data, NcclCall::all_gather, 2 * megabyte, gather);
    work(forward_share / sharded_layers);
  }
}

void SimulatedJob::sharded_step(double gather) {
  sharded_forward(gather);
  std::vector<double> gathered(ranks_.size());
  for (int layer = sharded_layers - 1; layer >= 0; --layer) {
    for (std::size_t i = 0; i < ranks_.size(); ++i)
      ranks_[i].working_until = std::max(ranks_[i].working_until, gathered[i]);
    if (layer > 0) collective(data, NcclCall::all_gather, 2 * megabyte, gather);
    std::ranges::transform(ranks_, gathered.begin(), &Rank::talking_until);
    work(backward_share / sharded_layers);
    collective(data, NcclCall::reduce_scatter, 2 * megabyte, gather);
  }
  collective(data, NcclCall::reduce_scatter, 3 * megabyte, gather);
}

// One group of a Send, a Recv or both, between a stage and the next. Both wait for it.
void SimulatedJob::pass_between_stages(int first, int stage, bool forward, bool backward) {
  Rank& early = ranks_[first + stage];
  Rank& late = ranks_[first + stage + 1];
  const double end =
      std::max(early.working_until, late.working_until) + latency + dice_.lognormal(0.002 * shape_.step_seconds, 0.05);
  const auto add = [&](Rank& rank, Slot slot, NcclCall call) {
    rank.operations.push_back({slot, signature_for(call, 16 * megabyte), rank.working_until, rank.working_until, end});
  };
  if (forward) add(early, to_next, NcclCall::send);
  if (backward) add(early, from_next, NcclCall::recv);
  if (backward) add(late, to_previous, NcclCall::send);
  if (forward) add(late, from_previous, NcclCall::recv);
  early.working_until = late.working_until = end;
}

// 1F1B. Stage s has microbatch m's forward pass in turn s + 2m, and its backward pass in turn 2 * stages - 1 - s + 2m.
void SimulatedJob::pipeline_step(int first) {
  const auto is_due = [](int since) { return since >= 0 && since % 2 == 0 && since / 2 < microbatches; };
  for (int turn = 0; turn < 2 * (microbatches + pipeline_stages - 1); ++turn) {
    const auto goes_forward = [&](int stage) { return is_due(turn - stage); };
    const auto goes_back = [&](int stage) { return is_due(turn - (2 * pipeline_stages - 1 - stage)); };
    for (int stage = 0; stage < pipeline_stages; ++stage) {
      if (goes_forward(stage)) work(ranks_[first + stage], forward_share / microbatches);
      if (goes_back(stage)) work(ranks_[first + stage], backward_share / microbatches);
    }
    for (int stage = 0; stage + 1 < pipeline_stages; ++stage) {
      if (goes_forward(stage) || goes_back(stage + 1))
        pass_between_stages(first, stage, goes_forward(stage), goes_back(stage + 1));
    }
  }
}

void SimulatedJob::step() {
  draw_paces();
  switch (shape_.model) {
    case Model::ddp:
    case Model::ddp_network:
      data_parallel_step(shape_.model == Model::ddp ? 0.4 : 1.5);
      break;
    case Model::tensor:
      tensor_pass(forward_share);
      tensor_pass(backward_share);
      break;
    case Model::fsdp:
    case Model::fsdp_network:
      sharded_step(sharded_gather());
      break;
    case Model::pipeline:
      for (int first = 0; first < shape_.ranks; first += pipeline_stages) pipeline_step(first);
      break;
  }
  if (group_ > 1) {
    collective(data, NcclCall::all_reduce, 500 * megabyte, 0.05);
    // The norm of the gradients.
    collective(stages, NcclCall::all_reduce, 4, 0);
  }
  wait();
  work(optimizer_share);
  if (++steps_ % 10 == 0) collective(world, NcclCall::all_reduce, shape_.logged_bytes, 0);
  wait();
}

void SimulatedJob::pause(Pause kind, double seconds) {
  if (kind == Pause::one_rank) ranks_.front().working_until += seconds;
  if (kind == Pause::all_ranks) {
    for (Rank& rank : ranks_) rank.working_until += seconds * (1 - 0.2 * dice_.uniform());
  }
  const bool is_sharded = shape_.model == Model::fsdp || shape_.model == Model::fsdp_network;
  for (const double end = horizon() + seconds; kind == Pause::evaluation && horizon() < end;) {
    draw_paces();
    if (is_sharded) {
      sharded_forward(sharded_gather());
    } else if (shape_.model == Model::tensor) {
      tensor_pass(forward_share);
    } else {
      work(forward_share);
    }
  }
  collective(world, NcclCall::all_reduce, 1, 0);
  wait();
}

}  // namespace sanity::simulation
