// The real library as NCCL and the daemon see it: through its three interfaces, and through /proc.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/protocol/rank_memory.hpp"
#include "watch/nccl_interface.hpp"

namespace sanity::watch {

inline std::vector<int> descriptors_named(const std::string& watch) {
  std::vector<int> found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code gone;
    if (read_symlink(entry, gone) == "/memfd:" + (rank_memory_name + watch) + " (deleted)")
      found.push_back(std::stoi(entry.path().filename()));
  }
  return found;
}

// The library has one memory for each process, so each test loads a copy of its own.
class LoadedLibrary {
 public:
  explicit LoadedLibrary(int interface = 5) : version(interface) {
    static int copies = 0;
    watch = std::to_string(++copies);
    setenv(watch_variable, watch.c_str(), 1);
    path_ = SANITY_PROFILER_COPIES "/" + std::to_string(getpid()) + "-" + watch + ".so";
    std::filesystem::copy_file(SANITY_PROFILER, path_, std::filesystem::copy_options::overwrite_existing);
    load();
    std::filesystem::remove(path_);
  }

  void unload_and_load() {
    dlclose(library_);
    load();
  }

  void* init(std::uint64_t hash = 0xabc, int rank = 1, int size = 4) {
    void* context = &mask;  // so that it shows if the library leaves it alone
    hash_ = hash;
    rank_ = rank;
    if (version == 3) failures |= v3->init(&context, &mask);
    if (version == 4) failures |= v4->init(&context, &mask, "name", hash, 1, size, rank, nullptr);
    if (version == 5) failures |= v5->init(&context, hash, &mask, "name", 1, size, rank, nullptr);
    return context;
  }

  void finalize(void* context) {
    with_interface([&](const auto& profiler) { return profiler.finalize(context); });
  }

  void* event(void* context, int type) {
    return start(context, type, nullptr, [](auto&) {});
  }

  void* collective(void* context, const CollectiveDetails& details = all_reduce) {
    return enqueued(start(context, collective_event, nullptr, [&](auto& event) { fill(event.collective, details); }));
  }

  void* point_to_point(void* context, const char* call, int peer) {
    const PointToPointDetails details{.call = call, .type = "ncclInt8", .count = 100, .peer = peer};
    return enqueued(
        start(context, point_to_point_event, nullptr, [&](auto& event) { fill(event.point_to_point, details); }));
  }

  void* start_channel(void* operation, std::uint8_t id = 0, std::uint64_t time_ns = 1000) {
    return start(nullptr, channel_event, operation, [&](auto& event) { event.channel = {id, time_ns}; });
  }

  void stop_channel(void* channel, std::uint64_t time_ns = 2000) {
    const ChannelStop stop{time_ns};
    with_interface([&](const auto& profiler) {
      return (version > 3 ? profiler.record_state(channel, channel_stopped_state, &stop) : 0) |
             profiler.stop_event(channel);
    });
  }

  void* begin_transfer(void* operation, bool is_send, int pid = getpid()) {
    const TransferDetails details{.pid = pid, .is_send = is_send ? 1 : 0};
    void* transfer = start(nullptr, transfer_event, operation, [&](auto& event) { event.transfer = details; });
    if (version > 3) record(transfer, transfer_begun_state);
    return transfer;
  }

  void hand_over_data(void* transfer) {
    if (version == 3) record(transfer, data_ready_state_v3);
    if (version > 3)
      record(start(nullptr, step_event, transfer, [](auto& event) { event.step = 0; }), data_ready_state);
  }

  void record(void* handle, int state) {
    with_interface([&](const auto& profiler) { return profiler.record_state(handle, state, nullptr); });
  }

  void stop(void* handle) {
    with_interface([&](const auto& profiler) { return profiler.stop_event(handle); });
  }

  void run(void* operation) { stop_channel(start_channel(operation)); }

  const RankMemory& memory() {
    if (memory_ == nullptr) {
      void* pages = mmap(nullptr, sizeof(RankMemory), PROT_READ, MAP_SHARED, descriptors_named(watch).at(0), 0);
      memory_ = static_cast<const RankMemory*>(pages);
    }
    return *memory_;
  }

  static constexpr CollectiveDetails all_reduce{
      .call = "AllReduce", .count = 256, .type = "ncclFloat32", .channels = 1};

  int version;
  std::string watch;
  int mask = 0;
  int failures = 0;  // the bits of all results
  const ProfilerV3* v3 = nullptr;
  const ProfilerV4* v4 = nullptr;
  const ProfilerV5* v5 = nullptr;

 private:
  void load() {
    library_ = dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library_ == nullptr) throw std::runtime_error(dlerror());
    v3 = static_cast<const ProfilerV3*>(dlsym(library_, "ncclProfiler_v3"));
    v4 = static_cast<const ProfilerV4*>(dlsym(library_, "ncclProfiler_v4"));
    v5 = static_cast<const ProfilerV5*>(dlsym(library_, "ncclProfiler_v5"));
  }

  template <typename Call>
  void with_interface(Call call) {
    if (version == 3) failures |= call(*v3);
    if (version == 4) failures |= call(*v4);
    if (version == 5) failures |= call(*v5);
  }

  template <typename Details>
  void fill(Details& field, const Details& details) const {
    field = details;
  }

  template <typename Details>
  void fill(WithCommunicator<Details>& field, const Details& details) const {
    field = {nullptr, hash_, details};
  }

  template <typename Fill>
  void* start(void* context, int type, void* parent, Fill fill_details) {
    void* handle = &mask;
    with_interface([&]<typename Init, typename Event>(const Profiler<Init, Event>& profiler) {
      Event event{.type = static_cast<decltype(Event::type)>(type), .parent = parent, .rank = rank_};
      fill_details(event);
      return profiler.start_event(context, &handle, &event);
    });
    return handle;
  }

  void* enqueued(void* operation) {
    with_interface([&](const auto& profiler) { return profiler.stop_event(operation); });
    return operation;
  }

  std::string path_;
  void* library_ = nullptr;
  const RankMemory* memory_ = nullptr;
  std::uint64_t hash_ = 0;
  int rank_ = 0;
};

}  // namespace sanity::watch
