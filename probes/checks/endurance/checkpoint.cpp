#include "probes/checks/endurance/checkpoint.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include <fmt/format.h>

namespace sanity::probes {
namespace {

constexpr std::size_t sector_bytes = 4096;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;
constexpr std::size_t block_words = checkpoint_block_bytes / sizeof(std::uint64_t);
constexpr std::size_t sector_words = sector_bytes / sizeof(std::uint64_t);

[[noreturn]] void fail_to(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), "cannot " + what);
}

// False if the file ends first.
template <typename Transfer>
bool move_block(Transfer transfer, int fd, void* memory, std::size_t block, const char* what) {
  for (std::size_t done = 0; done < checkpoint_block_bytes;) {
    const ssize_t moved = transfer(fd, static_cast<char*>(memory) + done, checkpoint_block_bytes - done,
                                   static_cast<off_t>(block * checkpoint_block_bytes + done));
    if (moved == 0) return false;
    if (moved < 0 && errno != EINTR) fail_to(what);
    done += std::max<ssize_t>(moved, 0);
  }
  return true;
}

}  // namespace

// On huge pages where the kernel has them. Scattered pages split a transfer into eight requests, and the figure would
// then tell how fragmented the node's memory is: that cost a virtual disk half of its rate.
struct alignas(huge_page_bytes) CheckpointFile::Block {
  Block() { madvise(this, sizeof(Block), MADV_HUGEPAGE); }

  std::array<std::uint64_t, block_words> words;
};

CheckpointFile::CheckpointFile(const OwnFolder& folder, const std::string& name, std::size_t blocks,
                               std::uint64_t identity)
    : blocks_(blocks),
      identity_(identity),
      expected_(std::make_unique<Block>()),
      found_{std::make_unique<Block>(), std::make_unique<Block>()} {
  for (std::size_t index = 0; index < block_words; ++index)
    expected_->words.at(index) = kernels::patterns::noise(identity, index);
  // Touched now, so that no page fault is timed.
  for (const auto& block : found_) block->words.fill(0);
  fd_ = openat(folder.fd(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd_ < 0) fail_to("create a file in " + folder.path().string());
  unlinkat(folder.fd(), name.c_str(), 0);
  // A file system without direct I/O has its pages dropped after the sync instead.
  direct_ = fcntl(fd_, F_SETFL, O_DIRECT) == 0;
}

CheckpointFile::~CheckpointFile() {
  close(fd_);
}

// New noise for a whole block would take as long as a fast disk takes to write it.
void CheckpointFile::stamp(std::size_t block) {
  for (std::size_t index = 0; index < block_words; index += sector_words) {
    expected_->words.at(index) = kernels::patterns::noise(identity_, block * block_words + index);
  }
}

void CheckpointFile::write_and_sync(const DrillEffect& effect, std::atomic<std::int64_t>& blocks_done) {
  for (std::size_t block = 0; block < blocks_; ++block, ++blocks_done) {
    const auto begin = std::chrono::steady_clock::now();
    stamp(block);
    const BitFlip flip = effect.flip.value_or(BitFlip{});
    const std::uint64_t mask = effect.flip && flip.element % blocks_ == block ? std::uint64_t{1} << flip.bit : 0;
    expected_->words.at(flip.element % block_words) ^= mask;
    if (!move_block(pwrite, fd_, expected_.get(), block, "write the checkpoint")) fail_to("write the checkpoint");
    expected_->words.at(flip.element % block_words) ^= mask;
    std::this_thread::sleep_for((std::chrono::steady_clock::now() - begin) * (effect.repeats - 1));
  }
  if (fsync(fd_) != 0) fail_to("sync the checkpoint");
}

std::optional<std::string> CheckpointFile::error_in(std::size_t block) {
  const auto& found = found_.at(block % 2)->words;
  stamp(block);
  if (found == expected_->words) return std::nullopt;
  const auto word = std::ranges::mismatch(found, expected_->words).in1 - found.begin();
  return fmt::format("the checkpoint came back changed at offset {:#x}",
                     block * checkpoint_block_bytes + word * sizeof(std::uint64_t));
}

// Comparing a block takes a fifth of a fast disk's time to read it, so it is done while the next one is read.
std::optional<std::string> CheckpointFile::read_back(std::atomic<std::int64_t>& blocks_done) {
  posix_fadvise(fd_, 0, 0, POSIX_FADV_DONTNEED);
  std::future<std::optional<std::string>> comparing;
  for (std::size_t block = 0; block < blocks_; ++block, ++blocks_done) {
    const bool whole = move_block(pread, fd_, found_.at(block % 2).get(), block, "read the checkpoint");
    if (auto error = comparing.valid() ? comparing.get() : std::nullopt) return error;
    if (!whole) return "the checkpoint came back short";
    comparing = std::async(std::launch::async, &CheckpointFile::error_in, this, block);
  }
  return comparing.get();
}

void on_each_file(std::list<CheckpointFile>& files, const std::function<void(CheckpointFile&)>& work) {
  std::vector<std::future<void>> running;
  running.reserve(files.size());
  for (CheckpointFile& file : files) running.push_back(std::async(std::launch::async, work, std::ref(file)));
  for (auto& stream : running) stream.get();
}

}  // namespace sanity::probes
