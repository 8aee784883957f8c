#include "watch/stand_in/profiled_communicator.hpp"

#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <thread>

namespace sanity::watch {
namespace {

constexpr std::uint8_t channels = 2;

std::uint64_t now_ns() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

const ProfilerV5* load_profiler() {
  const char* path = std::getenv("NCCL_PROFILER_PLUGIN");
  void* library = path == nullptr ? nullptr : dlopen(path, RTLD_NOW | RTLD_LOCAL);
  return library == nullptr ? nullptr : static_cast<const ProfilerV5*>(dlsym(library, "ncclProfiler_v5"));
}

// MPI's own wait spins, and there are more ranks than cores. A rank that waits for long looks less often.
void sum_over_ranks(std::uint64_t& value) {
  using namespace std::chrono_literals;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD, &request);
  const auto patient_from = std::chrono::steady_clock::now() + 500ms;
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;)
    std::this_thread::sleep_for(std::chrono::steady_clock::now() < patient_from ? 200us : 5000us);
}

}  // namespace

ProfiledCommunicator::ProfiledCommunicator() : profiler_(load_profiler()) {
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  // The same on all ranks, and another in each run.
  std::uint64_t hash = now_ns();
  sum_over_ranks(hash);
  if (profiler_ != nullptr) profiler_->init(&context_, hash, &mask_, "stand-in", size, size, rank_, nullptr);
}

ProfiledCommunicator::~ProfiledCommunicator() {
  if (context_ != nullptr) profiler_->finalize(context_);
}

void* ProfiledCommunicator::enqueue_all_reduce(std::size_t count) {
  void* operation = start(
      {.type = collective_event,
       .collective = {
           .sequence = sequence_++, .call = "AllReduce", .count = count, .type = "ncclFloat32", .channels = channels}});
  if (operation != nullptr) profiler_->stop_event(operation);
  return operation;
}

void ProfiledCommunicator::run_all_reduce(void* operation) {
  std::array<void*, channels> running{};
  for (std::uint8_t id = 0; id < channels; ++id)
    running.at(id) = start({.type = channel_event, .parent = operation, .channel = {id, now_ns()}});
  std::uint64_t gradient = 1;
  sum_over_ranks(gradient);
  const ChannelStop stop{now_ns()};
  for (void* channel : running) {
    if (channel == nullptr) continue;
    profiler_->record_state(channel, channel_stopped_state, &stop);
    profiler_->stop_event(channel);
  }
}

void* ProfiledCommunicator::start(EventV5 event) {
  // Our structure ends early, and another plugin may read on.
  struct {
    EventV5 event;
    std::array<void*, 8> rest;
  } whole{event, {}};

  whole.event.rank = rank_;
  void* handle = nullptr;
  if ((mask_ & event.type) != 0) profiler_->start_event(context_, &handle, &whole.event);
  return handle;
}

}  // namespace sanity::watch
