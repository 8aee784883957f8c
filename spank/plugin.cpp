#include <dlfcn.h>

#include <exception>

#include <slurm/slurm_version.h>

#include "core/protocol/slurm_releases.hpp"
#include "spank/hooks.hpp"

namespace {

// Only -1 fails a hook in every release of Slurm.
constexpr int refuse = -1;

template <typename Work>
int guarded(Work work) noexcept {
  try {
    return work() ? 0 : refuse;
  } catch (const std::exception& error) {
    slurm_error("sanity-check: not checked: %s", error.what());
    return 0;
  }
}

bool submitting() {
  return spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR;
}

unsigned version_for_host() noexcept {
  constexpr int built_for = SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER) * 100 + SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER);
  // Doctor loads the plugin too, and has no such function.
  const auto api_version = reinterpret_cast<long (*)()>(dlsym(RTLD_DEFAULT, "slurm_api_version"));
  const int api = api_version != nullptr ? static_cast<int>(SLURM_VERSION_MAJOR(api_version())) : 0;
  const int release = sanity::release_to_name(built_for, api);
  return SLURM_VERSION_NUM(release / 100, release % 100, 0);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(modernize-avoid-c-arrays, misc-use-internal-linkage): Slurm looks these up by name
extern const char plugin_name[] = "sanity-check";
extern const char plugin_type[] = "spank";
extern const unsigned int plugin_version = version_for_host();  // as the plugin loads, before Slurm reads it
extern const unsigned int spank_plugin_version = 1;
// NOLINTEND(modernize-avoid-c-arrays, misc-use-internal-linkage)

int slurm_spank_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  return guarded([&] {
    if (submitting() || spank_remote(spank)) sanity::spank::register_options(spank);
    return true;
  });
}

int slurm_spank_init_post_opt(spank_t spank, int /*count*/, char** /*arguments*/) {
  return guarded([&] {
    if (spank_remote(spank)) {
      sanity::spank::prepare_hold(spank);
      sanity::spank::mark_batch_host(spank);
      sanity::spank::start_root_side(spank);
    }
    return !submitting() || sanity::spank::hand_on_request(spank);
  });
}

int slurm_spank_local_user_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  return guarded([&] { return sanity::spank::gate_command(spank); });
}

// There is no task_post_fork on purpose: under contain_spank, Slurm cannot start root's steps if a plugin has one.
int slurm_spank_task_init(spank_t spank, int /*count*/, char** /*arguments*/) {
  return guarded([&] {
    sanity::spank::wait_for_release();
    sanity::spank::gate_task(spank);
    sanity::spank::offer_profiler(spank);
    return true;
  });
}

int slurm_spank_task_exit(spank_t spank, int /*count*/, char** /*arguments*/) {
  return guarded([&] {
    sanity::spank::note_task_exit(spank);
    return true;
  });
}

}  // extern "C"
#pragma GCC visibility pop
