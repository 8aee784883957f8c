#include "probes/checks/endurance/storage.hpp"

#include <future>
#include <list>
#include <random>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "base/statistics.hpp"
#include "probes/checks/compute/round_drills.hpp"
#include "probes/checks/endurance/checkpoint.hpp"
#include "probes/checks/endurance/metadata.hpp"
#include "probes/checks/endurance/own_folder.hpp"
#include "probes/transport/collectives.hpp"

namespace sanity::probes {
namespace {

// Of one pass over a checkpoint.
struct PassSeconds {
  double own = 0;
  double slowest = 0;  // among the nodes
};

double median_rate(double gigabytes, const std::vector<PassSeconds>& passes, double PassSeconds::* seconds) {
  std::vector<double> times(passes.size());
  std::ranges::transform(passes, times.begin(), seconds);
  return gigabytes / median(times, Between::nearer);
}

class StorageTrial {
 public:
  StorageTrial(Probe& probe, Group& team)
      : probe_(probe),
        team_(team),
        streams_(checkpoint_shape(probe).streams),
        blocks_(checkpoint_shape(probe).blocks),
        drills_(probe, 0, "slow-storage", "wrong-storage", 1) {}

  void run() {
    in_step("the making of a folder", [&] { folder_.emplace(storage_parent()); });
    require_space();

    std::vector<PassSeconds> writes;
    std::vector<PassSeconds> reads;
    for (auto rounds = probe_.setting("storage.rounds", 3); rounds > 0; --rounds) {
      writes.push_back(write(team_.size()));
      reads.push_back(read_back());
    }
    auto& figures = probe_.result.figures;
    const int files = static_cast<int>(probe_.setting("storage.files", 200));
    in_step("the operations on metadata", [&] { figures = time_metadata(*folder_, files, steps_); });
    note(writes, reads);
    for (int nodes = 1; nodes < team_.size(); nodes *= 2) {
      figures[fmt::format("gb_per_s_from_{}", nodes)] = gigabytes() * nodes / write(nodes).slowest;
    }
    in_step("the removal of the folder", [&] {
      files_.clear();
      folder_.reset();
    });
    if (error_) {
      probe_.wrong(*error_);
    } else {
      probe_.verified();
    }
  }

 private:
  double gigabytes() const { return static_cast<double>(streams_ * blocks_ * checkpoint_block_bytes) / 1e9; }

  // The nodes start together, and keep meeting until the last is done, so that none is silent while another's work
  // moves. A failure on one node ends the check on all.
  PassSeconds in_step(const std::string& phase, const std::function<void()>& work) {
    meet(team_);
    probe_.on_host(phase);
    auto running = std::async(std::launch::async, [&] {
      const auto begin = std::chrono::steady_clock::now();
      work();
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - begin).count();
    });
    bool done = false;
    for (std::int64_t seen = steps_; anyone(team_, !done);) {
      if (done) std::this_thread::sleep_for(20ms);
      done = running.wait_for(20ms) == std::future_status::ready;
      if (const std::int64_t now = steps_; done || std::exchange(seen, now) != now) {
        probe_.on_host(done ? waiting_for_others : phase);
      }
    }
    double seconds = 0;
    prepare_together(team_, [&] { seconds = running.get(); });
    return {seconds, greatest(team_, seconds)};
  }

  // Nodes that see the first node's folder share its file system. A tenth of the free space is left to others.
  void require_space() {
    std::array<char, 64> first{};
    folder_->path().filename().string().copy(first.data(), first.size() - 1);
    first = broadcast(team_, 0, first);
    std::error_code unseen;
    std::vector<char> sees(team_.size());
    const bool sharing = fs::exists(folder_->path().parent_path() / first.data(), unseen);
    sees[team_.rank()] = sharing ? 1 : 0;
    const auto sharers = std::ranges::count(greatest_of_each(team_, sees), 1);
    probe_.result.detail = fmt::format("in {}", folder_->path().parent_path().string());
    in_step("the look at the free space", [&] {
      const double needed = gigabytes() * static_cast<double>(sharing ? sharers : 1);
      const double free = static_cast<double>(fs::space(folder_->path()).available) / 1e9;
      if (needed <= 0.9 * free) return;
      throw std::runtime_error(fmt::format("it needs {:.1f} GB {}, where {:.1f} GB are free; lower storage.size",
                                           needed, probe_.result.detail, free));
    });
  }

  // By the first so many nodes.
  PassSeconds write(int nodes) {
    in_step("the creation of files", [&] {
      files_.clear();
      for (std::size_t stream = 0; team_.rank() < nodes && stream < streams_; ++stream) {
        files_.emplace_back(*folder_, fmt::format("rank{}", stream), blocks_, std::random_device()());
      }
    });
    return in_step("the writing of the checkpoint", [&] {
      on_each_file(files_, [&](CheckpointFile& file) { file.write_and_sync(drills_.at(0), steps_); });
    });
  }

  PassSeconds read_back() {
    std::mutex one_at_a_time;
    return in_step("the reading of the checkpoint", [&] {
      on_each_file(files_, [&](CheckpointFile& file) {
        const auto error = file.read_back(steps_);
        const std::scoped_lock lock(one_at_a_time);
        if (error) error_ = *error + " " + probe_.result.detail;
      });
    });
  }

  void note(const std::vector<PassSeconds>& writes, const std::vector<PassSeconds>& reads) {
    const double all = gigabytes() * team_.size();
    const auto [fastest, slowest] = std::ranges::minmax(writes, {}, &PassSeconds::slowest);
    auto& figures = probe_.result.figures;
    figures.insert({{"gb_per_s", median_rate(all, writes, &PassSeconds::slowest)},
                    {"read_gb_per_s", median_rate(all, reads, &PassSeconds::slowest)},
                    {"node_write_gb_per_s", median_rate(gigabytes(), writes, &PassSeconds::own)},
                    {"node_read_gb_per_s", median_rate(gigabytes(), reads, &PassSeconds::own)},
                    {"checkpoint_bytes", all * 1e9}});
    if (writes.size() > 1) figures["variation_percent"] = 100 * (1 - fastest.slowest / slowest.slowest);
    probe_.result.workload =
        fmt::format("{} files of {} MiB a node, {}", streams_, blocks_ * checkpoint_block_bytes >> 20U,
                    files_.front().direct() ? "direct I/O" : "pages dropped");
  }

  Probe& probe_;
  Group& team_;
  std::size_t streams_;
  std::size_t blocks_;  // of each stream
  RoundDrills drills_;
  std::optional<OwnFolder> folder_;
  std::list<CheckpointFile> files_;
  std::atomic<std::int64_t> steps_ = 0;
  std::optional<std::string> error_;
};

}  // namespace

CheckpointShape checkpoint_shape(const Probe& probe) {
  const std::size_t streams = probe.setting("storage.streams", 4);
  return {streams, std::max<std::size_t>(1, probe.setting("storage.size", 1 << 30) / streams / checkpoint_block_bytes)};
}

void check_storage(Probe& probe, Group& team) {
  StorageTrial(probe, team).run();
}

}  // namespace sanity::probes
