// One file of the check `storage`, which is written, synced and read back.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>

#include "probes/checks/endurance/own_folder.hpp"
#include "probes/workers/drill_effect.hpp"

namespace sanity::probes {

constexpr std::size_t checkpoint_block_bytes = 4 << 20;

// One rank's file of a checkpoint. It has no name once it is open, so its space comes back however the process ends.
// Both passes go round the page cache, and count each block in `blocks_done`.
class CheckpointFile {
 public:
  // No two sectors of files with different `identity` are equal, and none can be compressed.
  CheckpointFile(const OwnFolder& folder, const std::string& name, std::size_t blocks, std::uint64_t identity);
  CheckpointFile(const CheckpointFile&) = delete;
  CheckpointFile& operator=(const CheckpointFile&) = delete;
  ~CheckpointFile();

  bool direct() const { return direct_; }
  // Returns when the data is on stable storage.
  void write_and_sync(const DrillEffect& effect, std::atomic<std::int64_t>& blocks_done);
  // Says what differs, if anything does.
  std::optional<std::string> read_back(std::atomic<std::int64_t>& blocks_done);

 private:
  struct Block;

  void stamp(std::size_t block);
  std::optional<std::string> error_in(std::size_t block);

  std::size_t blocks_;
  std::uint64_t identity_;
  std::unique_ptr<Block> expected_;
  std::array<std::unique_ptr<Block>, 2> found_;
  int fd_ = -1;
  bool direct_ = false;
};

// Works on all of them at once, and throws what the work throws.
void on_each_file(std::list<CheckpointFile>& files, const std::function<void(CheckpointFile&)>& work);

}  // namespace sanity::probes
