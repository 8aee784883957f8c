#include "daemon/signs/gpu_wait.hpp"

#include <algorithm>
#include <array>
#include <ranges>

namespace sanity::daemon {
namespace {

constexpr std::string_view cuda_driver = "libcuda.so";
// What the driver spins, yields or sleeps in, and what a thread is started by. Before 2.34 glibc has "libc-2.31.so".
constexpr auto system_libraries = std::to_array<std::string_view>(
    {"libc.so", "libc-2.", "libpthread", "librt.so", "librt-2.", "libstdc++", "[vdso]"});
// The driver's entry point may have no name, and then the runtime's function, a few frames further out, has.
constexpr std::ptrdiff_t runtime_frames = 4;

bool is_in_driver(const NativeFrame& frame) {
  return frame.library.starts_with(cuda_driver);
}

bool is_in_program(const NativeFrame& frame) {
  const auto has_frame = [&](std::string_view name) { return frame.library.starts_with(name); };
  return !is_in_driver(frame) && std::ranges::none_of(system_libraries, has_frame);
}

// A frame that stands for all of the driver's, and the calls that led there. Empty unless the program called it.
NativeFrames call_to_driver(const NativeFrames& frames, bool is_main) {
  const auto caller = std::ranges::find_if(frames, is_in_program);
  // Further out than the program's code, the driver is running a callback.
  if (std::none_of(frames.begin(), caller, is_in_driver) || std::any_of(caller, frames.end(), is_in_driver)) return {};
  // Either one of the driver's own threads, or a stack that could not be followed out of the driver.
  if (caller == frames.end() && !is_main) return {};
  NativeFrames call{{.library = std::string(cuda_driver)}};
  call.insert(call.end(), caller, frames.end());
  return call;
}

// NCCL's proxy may ask about an event without a pause, and PyTorch's watchdog may do so behind a lock.
bool only_polls(const NativeFrames& frames, const Unwinder& unwinder) {
  const auto outwards_in = std::views::reverse(frames);
  if (std::ranges::find_if(outwards_in, is_in_program)->library.starts_with("libnccl")) return true;
  const auto caller = std::ranges::find_if(frames, is_in_program);
  return std::any_of(caller - 1, caller + std::min(runtime_frames, frames.end() - caller),
                     [&](const NativeFrame& frame) {
                       const std::string function = unwinder.function_of(frame);
                       return function.starts_with("cu") && function.find("Query") != std::string::npos;
                     });
}

}  // namespace

bool has_cuda_driver(const MemoryMap& map) {
  return std::ranges::any_of(map, [](const Mapping& mapping) {
    return mapping.executable && fs::path(mapping.path).filename().string().starts_with(cuda_driver);
  });
}

bool waits_for_gpu(const SampledThread& sampled, Unwinder& unwinder) {
  if (sampled.samples < 2) return false;
  const bool is_main = sampled.thread.is_main;
  const NativeFrames first = unwinder.unwind(sampled.snapshots.front());
  const NativeFrames call = call_to_driver(first, is_main);
  const auto is_same_call = [&](const Snapshot& later) {
    const NativeFrames again = call_to_driver(unwinder.unwind(later), is_main);
    // Without all registers, a stack may end early.
    const auto shared = static_cast<std::ptrdiff_t>(std::min(call.size(), again.size()));
    return shared > 0 && std::equal(call.begin(), call.begin() + shared, again.begin());
  };
  return !call.empty() && std::all_of(sampled.snapshots.begin() + 1, sampled.snapshots.end(), is_same_call) &&
         (is_main || !only_polls(first, unwinder));
}

}  // namespace sanity::daemon
