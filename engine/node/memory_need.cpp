#include "engine/node/memory_need.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/cgroup.hpp"
#include "core/catalogue/catalogue.hpp"

namespace sanity::engine {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

std::int64_t bytes_needed(const Runner& runner, const std::string& name) {
  const Check& check = find_check(name);
  if (check.kind == CheckKind::passive) return 0;
  if (is_gpu(runner.selection.kind)) {
    const auto gpus =
        std::max(std::ssize(runner.selection.ids), std::ssize(split(variable("CUDA_VISIBLE_DEVICES"), ",")));
    // With a seed to repeat, gemm loads the kernels of every type, as burn does.
    const bool all_types = name == "gemm" && runner.settings.contains(seed_setting(name));
    return gpus * runner.config.gpus_per_device * (all_types ? find_check("burn") : check).mebibytes_for_each_gpu *
           mebibyte;
  }
  // On a CPU a message is in the host's memory: as it is sent, as it arrives, and as it should be.
  const auto size = runner.settings.find(name + ".size");
  const bool sized = check.kind == CheckKind::communication && size != runner.settings.end();
  return check.mebibytes_on_cpu * mebibyte + (sized ? 3 * size->second : 0);
}

}  // namespace

void require_memory(const Runner& runner, const std::vector<std::string>& checks) {
  std::int64_t needed = 0;
  for (const std::string& check : checks) needed = std::max(needed, bytes_needed(runner, check));
  const auto headroom = needed > 0 ? memory_headroom_bytes(runner.config.sysroot) : std::nullopt;
  if (!headroom || *headroom >= needed) return;
  throw std::runtime_error(fmt::format("the job is too small: it has {} MiB of memory free, and this needs {} (--mem)",
                                       *headroom / mebibyte, needed / mebibyte));
}

}  // namespace sanity::engine
