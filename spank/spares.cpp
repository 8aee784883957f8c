// Refuses at submission the spares that a job could not use.
#include <dlfcn.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "core/protocol/plugin.hpp"
#include "spank/hooks.hpp"
#include "spank/stage.hpp"

namespace sanity::spank {
namespace {

// SPANK shows a plugin none of the command's own options. These are the functions with which cli_filter plugins read
// them. They are looked up by name, since a plugin that lacks a symbol cannot be loaded.
class CommandOptions {
 public:
  bool readable() const { return options_ != nullptr && is_set_ != nullptr && get_ != nullptr; }

  // Empty if it was not given. Slurm's copy of the text is left to the end of the command.
  std::string text(const char* name) const {
    const char* value = is_set_(options_, name) ? get_(options_, name) : nullptr;
    return value == nullptr ? "" : value;
  }

  // Of a range, the least.
  std::int64_t number(const char* name) const { return std::strtoll(text(name).c_str(), nullptr, 10); }

 private:
  void* options_ = dlsym(RTLD_DEFAULT, "opt");
  bool (*is_set_)(void*, const char*) = reinterpret_cast<decltype(is_set_)>(dlsym(RTLD_DEFAULT, "slurm_option_isset"));
  char* (*get_)(void*, const char*) = reinterpret_cast<decltype(get_)>(dlsym(RTLD_DEFAULT, "slurm_option_get"));
};

}  // namespace

bool admit_spares(Request& request) {
  static int components = 0;
  ++components;
  const CommandOptions options;
  // Root's side sees to whatever is not refused here.
  if (request.spares == 0 || !options.readable()) return true;
  request.segment = static_cast<int>(std::max<std::int64_t>(1, options.number("segment")));
  try {
    const std::string_view command = program_invocation_short_name;
    check_spares(request, {.batch = spank_context() == S_CTX_ALLOCATOR && command != "salloc",
                           .heterogeneous = components > 1,
                           .least_nodes = options.number("nodes"),
                           .tasks = options.number("ntasks")});
  } catch (const InputError& error) {
    slurm_error("%s", error.what());
    return false;
  }
  const pid_t stage = start_stage({"admit", encode_request(request), options.text("partition")}, {.output = true});
  return !stage_exits_with(stage, halt_status);
}

}  // namespace sanity::spank
