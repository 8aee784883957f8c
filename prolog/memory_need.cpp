#include "prolog/memory_need.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/catalogue.hpp"
#include "prolog/cgroup.hpp"

namespace sanity {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

// The host's memory that a worker takes and the kernel cannot reclaim; docs/performance.md has the measurements.
constexpr std::int64_t cpu_worker_bytes = 64 * mebibyte;
constexpr std::int64_t bytes_for_each_gpu = 512 * mebibyte;
constexpr std::int64_t storage_buffer_bytes = 256 * mebibyte;

std::size_t gpu_count(const Selection& selection) {
  return std::max(selection.ids.size(), split(variable("CUDA_VISIBLE_DEVICES"), ",").size());
}

std::int64_t bytes_needed(const Bench& bench, const std::string& name) {
  const Check& check = find_check(name);
  if (check.kind == CheckKind::passive) return 0;
  const std::int64_t buffers = check.arena == Arena::owner ? storage_buffer_bytes : 0;
  if (bench.selection.kind == DeviceKind::cuda)
    return buffers + bytes_for_each_gpu * static_cast<std::int64_t>(gpu_count(bench.selection));
  // On a CPU a message is in the host's memory: as it is sent, as it arrives, and as it should be.
  const auto size = bench.settings.find(name + ".size");
  const bool sized = check.kind == CheckKind::communication && size != bench.settings.end();
  return buffers + cpu_worker_bytes + (sized ? 3 * size->second : 0);
}

}  // namespace

void require_memory(const Bench& bench, const std::vector<std::string>& checks) {
  std::int64_t needed = 0;
  for (const std::string& check : checks) needed = std::max(needed, bytes_needed(bench, check));
  const auto headroom = needed > 0 ? memory_headroom_bytes(bench.config.sysroot) : std::nullopt;
  if (!headroom || *headroom >= needed) return;
  throw std::runtime_error(fmt::format("the job is too small: it has {} MiB of memory free, and this needs {} (--mem)",
                                       *headroom / mebibyte, needed / mebibyte));
}

}  // namespace sanity
