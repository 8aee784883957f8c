// stats
#include "tools/cli/commands.hpp"

namespace sanity::cli {

void add_stats_command(CommandLine& /*line*/) {}

}  // namespace sanity::cli
