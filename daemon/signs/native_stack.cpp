#include "daemon/signs/native_stack.hpp"

#include <cstring>
#include <thread>

#include "daemon/signs/frame_limits.hpp"
#include "daemon/signs/gpu_wait.hpp"

namespace sanity::daemon {
namespace {

// A host that launches one kernel after another is often in the driver, but not every time. The gap is out of step
// with the timers that programs poll by.
constexpr int sample_rounds = 8;
constexpr auto sample_gap = 29ms;
constexpr auto sampling_limit = 600ms;
constexpr std::size_t most_sampled_threads = 512;

using SampledThreads = std::vector<SampledThread>;

SampledThreads living_threads(pid_t pid) {
  SampledThreads threads;
  for (RankThread& thread : threads_of(pid)) {
    if (const char state = state_of(thread); state != 'Z' && state != 'X') threads.push_back({std::move(thread)});
  }
  if (threads.empty()) throw std::runtime_error("the process has ended");
  return threads;
}

void sample_for_gpu_wait(SampledThreads& threads, const MemoryMap& map, uid_t uid, Stack& stack) {
  const auto deadline = Clock::now() + sampling_limit;
  const std::span sampled(threads.data(), std::min(threads.size(), most_sampled_threads));
  if (sampled.size() < threads.size()) {
    stack.missing.push_back("native stack: only the first " + counted(sampled.size(), "thread") + " were looked at");
  }
  for (int round = 0; round < sample_rounds && (round < 2 || Clock::now() < deadline); ++round) {
    if (round > 0) std::this_thread::sleep_for(sample_gap);
    for (SampledThread& thread : sampled) add_sample(thread, map, uid);
  }
}

void add_native_frames(const SampledThread& shown, Unwinder& unwinder, Stack& stack) {
  const std::string why = shown.error == 0 ? "" : std::string(": ") + std::strerror(shown.error);
  if (shown.snapshots.empty()) {
    stack.missing.push_back("native stack: the thread " + (why.empty() ? "has ended" : "cannot be traced" + why));
    return;
  }
  const Snapshot& snapshot = shown.snapshots.front();
  for (const NativeFrame& frame : unwinder.unwind(snapshot)) {
    if (stack.native.size() < most_shown_frames) stack.native.push_back(unwinder.describe(frame, most_frame_bytes));
  }
  if (!snapshot.all_registers && stack.native.size() < most_shown_frames) {
    stack.missing.push_back("native stack: outer frames may be lacking, as the thread was not interrupted" + why);
  }
  for (const std::string& line : unwinder.unreadable()) stack.missing.push_back("native stack: " + line);
}

}  // namespace

void take_native_stack(pid_t pid, const RankOwner& owner, const std::function<void(const Stack&)>& tell) {
  Stack stack;
  SampledThreads threads = living_threads(pid);
  const auto blocked = std::ranges::find(threads, 'D', [](const SampledThread& one) { return state_of(one.thread); });
  if (blocked != threads.end()) {
    stack.kernel = kernel_frames_of(blocked->thread);
    if (stack.kernel.empty()) stack.missing.emplace_back("kernel stack: a thread is in state D, but none is given");
    tell(stack);
  }

  ProcessImage image = image_of(threads.front().thread);
  if (image.map.empty()) throw std::runtime_error("cannot read the process's memory map");
  auto shown = blocked != threads.end() ? blocked : threads.begin();
  if (has_cuda_driver(image.map)) sample_for_gpu_wait(threads, image.map, owner.uid, stack);
  if (shown->samples == 0) add_sample(*shown, image.map, owner.uid);
  if (!belongs_to(threads.front().thread.folder, owner.uid)) throw std::runtime_error("the process has ended");

  take_rights_of(owner);
  Unwinder unwinder(std::move(image));
  const auto waiting =
      std::ranges::find_if(threads, [&](const SampledThread& one) { return waits_for_gpu(one, unwinder); });
  stack.waits_for_gpu = waiting != threads.end();
  if (stack.waits_for_gpu) shown = waiting;
  tell(stack);
  add_native_frames(*shown, unwinder, stack);
  tell(stack);
}

}  // namespace sanity::daemon
