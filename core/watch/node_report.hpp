// What a node tells the batch host of its ranks. Thousands of these arrive each second, so they are arrays of plain
// structs, sent as they lie in memory.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "core/protocol/rank_memory.hpp"

namespace sanity::inline core {

// All times of the watch are seconds. Each side has a clock of its own, and only lengths of time pass between them.
constexpr double rank_poll_seconds = 0.1;
// A rank is still once it has had no event for two of its steps, but within these bounds.
constexpr double least_stillness = 1;
constexpr double most_stillness = 3;

// Up to 4,096 nodes, the batch host gets at most about 1,000 reports a second.
constexpr double report_seconds(std::size_t nodes) {
  return std::clamp(static_cast<double>(nodes) / 1024, 0.5, 4.0);
}

enum class ProcessState : std::uint8_t { running, stopped, gone };

struct QueueName {
  std::uint64_t communicator = 0;
  QueueKind kind = QueueKind::collectives;
  std::int32_t rank = 0;
  std::int32_t peer = -1;

  auto operator<=>(const QueueName&) const = default;
  // The queue at the other end of a Send or a Recv.
  QueueName counterpart() const {
    return {communicator, kind == QueueKind::sends ? QueueKind::recvs : QueueKind::sends, peer, rank};
  }
};

struct QueueState {
  QueueName name;
  std::int32_t size = 0;   // of the communicator; 0 if it is not known
  std::uint16_t slot = 0;  // a later queue of the process has a higher one
  bool closed = false;
  std::uint64_t enqueued = 0;
  std::uint64_t started = 0;
  std::uint64_t finished = 0;
  Signature unfinished = 0;  // the first that is, if the rank is still

  bool is_running() const { return !closed && started > finished; }
};

// One operation, to be compared with the same one of the other ranks.
struct OperationMark {
  QueueName queue;
  std::uint64_t index = 0;
  Signature signature = 0;
  std::uint64_t digest = 0;
};

// One step of one rank, by its GPU's clock. Ranks of one role do the same operations, and number their steps alike.
struct StepTimes {
  std::uint64_t role = 0;
  std::uint64_t index = 0;
  float waiting = 0;       // in NCCL's kernels
  float working = 0;       // outside them
  float longest_work = 0;  // between two of them
};

struct RankSummary {
  std::int32_t pid = 0;
  std::int32_t rank = -1;
  ProcessState state = ProcessState::running;
  bool still = false;
  bool in_use = false;       // it has a communicator that is open
  bool in_kernel = false;    // an operation has started and not finished
  bool incomplete = false;   // it has more queues than are told of
  bool overflowed = false;   // it has more than even its memory holds
  bool same_queues = false;  // as in the last report, and so left out
  float still_seconds = 0;
  float gone_seconds = 0;
  float step_seconds = 0;
  float waiting_share = 0;
  float operations_per_second = 0;
  std::uint64_t operations = 0;
};

struct RankReport {
  RankSummary summary;
  std::vector<QueueState> queues;  // by name; those of Send and Recv only while the rank is still
  std::vector<OperationMark> marks;
  std::vector<StepTimes> steps;
};

using NodeReport = std::vector<RankReport>;

// A node's stream has reports, and replies to inquiries, which are JSON.
enum class FrameKind : std::uint32_t { report = 0x31707277, reply = 0x31727277 };

struct StreamFrame {
  FrameKind kind = FrameKind::report;
  std::string_view body;
  std::size_t bytes = 0;  // that it takes up in the stream
};

std::string frame(FrameKind kind, std::string_view body);
// Nothing until it is whole. These two throw std::runtime_error at what is not of this release.
std::optional<StreamFrame> first_frame(std::string_view stream);
// Reuses the memory that `report` has.
void decode_report(std::string_view body, NodeReport& report);
std::string encode_report(const NodeReport& report);

}  // namespace sanity::inline core
