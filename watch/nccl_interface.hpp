// The layout of what NCCL and its profiler plugin pass each other: version 3 came with NCCL 2.26, 4 with 2.27 and 5
// with 2.28. Each structure ends after the last field that we read.
#pragma once

#include <cstddef>
#include <cstdint>

namespace sanity::watch {

// Each is both an event's type and its bit in the mask.
constexpr int group_event = 1 << 0;
constexpr int collective_event = 1 << 1;
constexpr int point_to_point_event = 1 << 2;
constexpr int transfer_event =
    1 << 3;                         // ProxyOp: one channel's part of an operation, to or from one peer on the network
constexpr int step_event = 1 << 4;  // ProxyStep: one piece of a transfer
constexpr int channel_event = 1 << 6;
// From version 5 on, NCCL tells of each call whatever the mask.
constexpr int collective_call_event = 1 << 9;
constexpr int point_to_point_call_event = 1 << 10;

// The GPU has handed over data to send: a state of the transfer in version 3, and later of its step.
constexpr int data_ready_state_v3 = 1;
constexpr int data_ready_state = 20;
constexpr int transfer_begun_state = 19;
constexpr int channel_stopped_state = 22;
constexpr int nccl_success = 0;

struct CollectiveDetails {
  std::uint64_t sequence;
  const char* call;
  const void* input;
  void* output;
  std::size_t count;
  int root;
  const char* type;
  std::uint8_t channels;
};

struct PointToPointDetails {
  const char* call;
  void* buffer;
  const char* type;
  std::size_t count;
  int peer;
};

struct TransferDetails {
  int pid;  // of the rank, whose network thread may be another process's
  std::uint8_t channel;
  int peer;
  int steps;
  int chunk_bytes;
  int is_send;
};

struct ChannelDetails {
  std::uint8_t id;
  std::uint64_t started_ns;  // not in version 3
};

template <typename Details>
struct WithCommunicator {
  const char* name;
  std::uint64_t communicator;
  Details details;
};

struct EventV3 {
  std::uint8_t type;
  void* parent;
  int rank;

  union {
    WithCommunicator<CollectiveDetails> collective;
    WithCommunicator<PointToPointDetails> point_to_point;
    TransferDetails transfer;
    int step;
    ChannelDetails channel;
  };
};

template <typename Type>
struct TimedEvent {
  Type type;
  void* parent;
  int rank;

  union {
    CollectiveDetails collective;
    PointToPointDetails point_to_point;
    TransferDetails transfer;
    int step;
    ChannelDetails channel;
  };
};

using EventV4 = TimedEvent<std::uint8_t>;
using EventV5 = TimedEvent<std::uint64_t>;

struct ChannelStop {
  std::uint64_t stopped_ns;
};

template <typename Init, typename Event>
struct Profiler {
  const char* name;
  Init* init;
  int (*start_event)(void* context, void** handle, const Event* event);
  int (*stop_event)(void* handle);
  int (*record_state)(void* handle, int state, const ChannelStop* stop);
  int (*finalize)(void* context);
};

using ProfilerV3 = Profiler<int(void** context, int* mask), EventV3>;
using ProfilerV4 = Profiler<int(void** context, int* mask, const char* name, std::uint64_t hash, int nodes, int size,
                                int rank, void* logger),
                            EventV4>;
using ProfilerV5 = Profiler<int(void** context, std::uint64_t hash, int* mask, const char* name, int nodes, int size,
                                int rank, void* logger),
                            EventV5>;

}  // namespace sanity::watch
