#include "probes/checks/endurance/checkpoint_loop.hpp"

#include <list>
#include <random>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "probes/checks/compute/round_drills.hpp"
#include "probes/checks/endurance/checkpoint.hpp"
#include "probes/checks/endurance/storage.hpp"

namespace sanity::probes {

CheckpointLoop::CheckpointLoop(const WorkOrder& order) : patience_(order.hang_seconds) {
  std::packaged_task<Measurement()> task([order, shared = shared_] {
    Probe probe(order, "storage", {});
    probe.attempt([&](Probe& own) { write_checkpoints(own, *shared); });
    probe.result.own = true;
    return probe.result;
  });
  running_ = task.get_future();
  std::thread(std::move(task)).detach();
}

CheckpointLoop::~CheckpointLoop() {
  shared_->last = true;
}

void CheckpointLoop::write_checkpoints(Probe& probe, Shared& shared) {
  const auto [streams, blocks] = checkpoint_shape(probe);
  const RoundDrills drills(probe, 0, "slow-storage", "wrong-storage", 1);
  const OwnFolder folder(storage_parent());
  std::chrono::duration<double> writing{};
  int checkpoints = 0;
  do {
    std::list<CheckpointFile> files;
    for (std::size_t stream = 0; stream < streams; ++stream)
      files.emplace_back(folder, fmt::format("rank{}", stream), blocks, std::random_device()());
    const auto begin = std::chrono::steady_clock::now();
    on_each_file(files, [&](CheckpointFile& file) { file.write_and_sync(drills.at(checkpoints), shared.blocks); });
    writing += std::chrono::steady_clock::now() - begin;
    on_each_file(files, [&](CheckpointFile& file) {
      if (const auto error = file.read_back(shared.blocks))
        throw ProbeFailure(Outcome::wrong, fmt::format("{} in {}", *error, folder.path().parent_path().string()));
    });
    ++checkpoints;
  } while (!shared.last);
  const double gigabytes = static_cast<double>(checkpoints * streams * blocks * checkpoint_block_bytes) / 1e9;
  probe.result.figures = {{"node_write_gb_per_s", gigabytes / writing.count()}, {"checkpoints", checkpoints}};
  probe.verified();
}

std::optional<Measurement> CheckpointLoop::finish() {
  shared_->last = true;
  if (running_.wait_for(20ms) == std::future_status::ready) return running_.get();
  const auto now = std::chrono::steady_clock::now();
  if (const std::int64_t blocks = shared_->blocks; std::exchange(blocks_seen_, blocks) != blocks) moved_ = now;
  if (patience_ == 0s || now - moved_ < patience_) return std::nullopt;
  return Measurement{.check = "storage", .detail = "the checkpoint stalled", .own = true};
}

}  // namespace sanity::probes
