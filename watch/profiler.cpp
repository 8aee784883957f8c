// The functions that NCCL calls. They always report success, since NCCL 2.28 goes on calling after a failure anyway.
#include <cstring>
#include <ctime>
#include <utility>

#include "watch/nccl_interface.hpp"
#include "watch/process_memory.hpp"

namespace sanity::watch {
namespace {

std::uint64_t host_time_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

NcclCall call_named(const char* name) {
  for (std::size_t call = 1; name != nullptr && call < nccl_call_names.size(); ++call) {
    if (std::strcmp(name, nccl_call_names[call]) == 0) return static_cast<NcclCall>(call);
  }
  return NcclCall::other;
}

std::uint8_t type_named(const char* name) {
  for (std::size_t type = 1; name != nullptr && type < nccl_types.size(); ++type) {
    if (std::strcmp(name, nccl_types[type].name) == 0) return static_cast<std::uint8_t>(type);
  }
  return 0;
}

void* enqueue_collective(Counter& counter, void* context, const CollectiveDetails& details, std::uint32_t channels) {
  const Signature signature =
      signature_of(call_named(details.call), type_named(details.type), details.count, details.root);
  return counter.enqueue(context, {.signature = signature, .channels = channels, .time_ns = host_time_ns()});
}

// The number of channels that NCCL tells for these is not used: one whose share of the bytes is empty has no events.
void* enqueue_point_to_point(Counter& counter, void* context, const PointToPointDetails& details, int rank) {
  const NcclCall call = call_named(details.call);
  // A copy to the rank itself has no channel events, so it would never seem to finish.
  if (details.peer == rank || (call != NcclCall::send && call != NcclCall::recv)) return nullptr;
  return counter.enqueue(context, {.kind = call == NcclCall::send ? QueueKind::sends : QueueKind::recvs,
                                   .peer = details.peer,
                                   .signature = signature_of(call, type_named(details.type), details.count, 0),
                                   .time_ns = host_time_ns()});
}

// Version 3 names the communicator only here, has no time from the GPU, and tells only the most channels that may run.
void* count_event(Counter& counter, void* context, const EventV3& event) {
  switch (event.type) {
    case collective_event:
      counter.describe_communicator(context, {event.collective.communicator, event.rank});
      return enqueue_collective(counter, context, event.collective.details, 0);
    case point_to_point_event:
      counter.describe_communicator(context, {event.point_to_point.communicator, event.rank});
      return enqueue_point_to_point(counter, context, event.point_to_point.details, event.rank);
    case channel_event:
      return counter.start_channel(event.parent, event.channel.id, host_time_ns());
    case transfer_event: {
      void* transfer = counter.name_transfer(event.parent, event.transfer.pid, event.transfer.is_send != 0);
      counter.begin_transfer(transfer);
      return transfer;
    }
    default:
      return nullptr;
  }
}

template <typename Type>
void* count_event(Counter& counter, void* context, const TimedEvent<Type>& event) {
  switch (event.type) {
    case collective_event:
      return enqueue_collective(counter, context, event.collective, event.collective.channels);
    case point_to_point_event:
      return enqueue_point_to_point(counter, context, event.point_to_point, event.rank);
    case channel_event:
      return counter.start_channel(event.parent, event.channel.id, event.channel.started_ns);
    // It comes for transports that never tell of an end too, so a transfer begins only with its first state.
    case transfer_event:
      return counter.name_transfer(event.parent, event.transfer.pid, event.transfer.is_send != 0);
    case step_event:
      return counter.name_step(event.parent, event.step);
    default:
      return nullptr;
  }
}

template <typename Event>
int start_event(void* context, void** handle, const Event* event) {
  if (handle == nullptr) return nccl_success;
  Counter* counter = current_counter();
  if (counter == nullptr || event == nullptr) {
    *handle = nullptr;
  } else if (event->type == group_event) {
    // NCCL 2.26 and 2.27 report no operation of a group whose handle is null.
    *handle = pack({.index = 1});
  } else if (std::cmp_equal(event->type, collective_call_event) ||
             std::cmp_equal(event->type, point_to_point_call_event)) {
    counter->note_call();
    *handle = nullptr;
  } else {
    *handle = count_event(*counter, context, *event);
  }
  return nccl_success;
}

int init_v3(void** context, int* mask) {
  if (context == nullptr || mask == nullptr) return nccl_success;
  Counter* counter = open_counter();
  *context = counter == nullptr ? nullptr : counter->open_communicator();
  // All communicators share the mask, and other threads are reading it.
  if (counter != nullptr)
    std::atomic_ref(*mask) |= collective_event | point_to_point_event | transfer_event | channel_event;
  return nccl_success;
}

int init_v4(void** context, int* mask, const char*, std::uint64_t hash, int, int size, int rank, void*) {
  if (context == nullptr || mask == nullptr) return nccl_success;
  init_v3(context, mask);
  Counter* counter = current_counter();
  if (counter == nullptr) return nccl_success;
  counter->describe_communicator(*context, {hash, rank, size});
  std::atomic_ref(*mask) |= step_event;
  return nccl_success;
}

int init_v5(void** context, std::uint64_t hash, int* mask, const char* name, int nodes, int size, int rank, void* log) {
  return init_v4(context, mask, name, hash, nodes, size, rank, log);
}

// An operation's own stop only means that it has been enqueued.
int stop_event(void* handle) {
  if (Counter* counter = current_counter()) counter->end_transfer(handle, host_time_ns);
  return nccl_success;
}

int stop_event_v3(void* handle) {
  Counter* counter = current_counter();
  if (counter != nullptr && unpack(handle).kind == HandleKind::channel) counter->stop_channel(handle, host_time_ns());
  return stop_event(handle);
}

// From version 4 on, a channel's end comes with its time as a state, just before its stop.
int record_state(void* handle, int state, const ChannelStop* stop) {
  Counter* counter = current_counter();
  if (counter == nullptr) return nccl_success;
  if (state == channel_stopped_state) counter->stop_channel(handle, stop == nullptr ? 0 : stop->stopped_ns);
  if (state == transfer_begun_state) counter->begin_transfer(handle);
  if (state == data_ready_state) counter->note_data_ready(handle, host_time_ns);
  return nccl_success;
}

int record_state_v3(void* handle, int state, const ChannelStop*) {
  Counter* counter = current_counter();
  if (counter != nullptr && state == data_ready_state_v3) counter->note_data_ready(handle, host_time_ns);
  return nccl_success;
}

int finalize(void* context) {
  if (Counter* counter = current_counter()) counter->close_communicator(context);
  return nccl_success;
}

constexpr const char* profiler_name = "sanity-check";

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(misc-use-internal-linkage): NCCL looks these up by name, the latest that it knows first
extern const ProfilerV3 ncclProfiler_v3{profiler_name, init_v3, start_event, stop_event_v3, record_state_v3, finalize};
extern const ProfilerV4 ncclProfiler_v4{profiler_name, init_v4, start_event, stop_event, record_state, finalize};
extern const ProfilerV5 ncclProfiler_v5{profiler_name, init_v5, start_event, stop_event, record_state, finalize};
// NOLINTEND(misc-use-internal-linkage)

}  // extern "C"
#pragma GCC visibility pop

}  // namespace sanity::watch
