// rollout
#include "tools/cli/commands.hpp"

namespace sanity::cli {

void add_rollout_command(CommandLine& /*line*/) {}

}  // namespace sanity::cli
