#include "core/watch/node_report.hpp"

#include <span>
#include <stdexcept>

#include "base/text.hpp"

namespace sanity::inline core {
namespace {

struct FrameHead {
  FrameKind kind = FrameKind::report;
  std::uint32_t bytes = 0;
};

struct RankHead {
  RankSummary summary;
  std::uint32_t queues;
  std::uint32_t marks;
  std::uint32_t steps;
};

template <typename Value>
void put_values(std::string& bytes, std::span<const Value> values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

template <typename Value>
void take_values(std::string_view& bytes, std::span<Value> values) {
  if (bytes.size() < values.size_bytes()) throw std::runtime_error("a report is cut short");
  if (!values.empty()) bytes.copy(reinterpret_cast<char*>(values.data()), values.size_bytes());
  bytes.remove_prefix(values.size_bytes());
}

template <typename Value>
void take_array(std::string_view& bytes, std::vector<Value>& values, std::size_t count) {
  if (count > bytes.size() / sizeof(Value)) throw std::runtime_error("a report is cut short");
  values.resize(count);
  take_values<Value>(bytes, values);
}

}  // namespace

std::string frame(FrameKind kind, std::string_view body) {
  const FrameHead head{kind, static_cast<std::uint32_t>(body.size())};
  std::string bytes;
  put_values<FrameHead>(bytes, {&head, 1});
  return bytes.append(body);
}

std::optional<StreamFrame> first_frame(std::string_view stream) {
  constexpr std::uint32_t most_bytes = 32 << 20;
  if (stream.size() < sizeof(FrameHead)) return {};
  std::string_view rest = stream;
  FrameHead head;
  take_values<FrameHead>(rest, {&head, 1});
  // Such as the words with which a daemon refuses the task.
  if ((head.kind != FrameKind::report && head.kind != FrameKind::reply) || head.bytes > most_bytes)
    throw std::runtime_error("it says: " + printable(stream, 160));
  if (rest.size() < head.bytes) return {};
  return {{head.kind, rest.substr(0, head.bytes), sizeof head + head.bytes}};
}

std::string encode_report(const NodeReport& report) {
  const auto count = [](const auto& values) { return static_cast<std::uint32_t>(values.size()); };
  std::string bytes;
  for (const RankReport& rank : report) {
    const RankHead head{rank.summary, count(rank.queues), count(rank.marks), count(rank.steps)};
    put_values<RankHead>(bytes, {&head, 1});
    put_values<QueueState>(bytes, rank.queues);
    put_values<OperationMark>(bytes, rank.marks);
    put_values<StepTimes>(bytes, rank.steps);
  }
  return bytes;
}

void decode_report(std::string_view body, NodeReport& report) {
  std::size_t count = 0;
  while (!body.empty()) {
    RankHead head{};
    take_values<RankHead>(body, {&head, 1});
    RankReport& rank = count < report.size() ? report[count] : report.emplace_back();
    ++count;
    rank.summary = head.summary;
    take_array(body, rank.queues, head.queues);
    take_array(body, rank.marks, head.marks);
    take_array(body, rank.steps, head.steps);
  }
  report.resize(count);
}

}  // namespace sanity::inline core
