#include "core/judge/kernel_log/oom.hpp"

#include "core/judge/kernel_log/scan.hpp"

namespace sanity::inline core {

// "oom-kill:constraint=CONSTRAINT_MEMCG,...,task_memcg=/slurm/uid_5/job_7/step_0/task_0,task=python,pid=81,uid=5"
std::optional<OomKill> parse_oom_kill(std::string_view message) {
  if (!skip(message, "oom-kill:constraint=CONSTRAINT_MEMCG,") || !skip_past(message, ",task_memcg=", 600)) return {};
  // The task's name, which follows the path, is the user's own text.
  std::string_view group = message.substr(0, message.find(",task="));
  const auto uid = message.rfind(",uid=");
  if (uid == npos || !has(group, "/step_")) return {};
  OomKill kill;
  std::from_chars(message.data() + uid + 5, message.end(), kill.uid);
  if (skip_past(group, "/job_", group.size())) std::from_chars(group.begin(), group.end(), kill.job);
  return kill;
}

}  // namespace sanity::inline core
