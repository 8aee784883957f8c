// Ending a job's script, and what it has left running.
#include <unistd.h>

#include <climits>
#include <csignal>
#include <thread>

#include <fmt/format.h>

#include "base/log.hpp"
#include "base/process.hpp"
#include "slurm/client.hpp"

namespace sanity::slurm {
namespace {

void kill_as_owner(const Job& job, const Lines& processes) {
  const auto kill_all = [&] {
    checked(setresuid(job.uid, job.uid, job.uid), "cannot become " + job.user);
    for (const std::string& line : processes) {
      if (number(line) > 1 && number(line) <= INT_MAX) kill(static_cast<pid_t>(number(line)), SIGKILL);
    }
  };
  detach(kill_all, 1s);
}

}  // namespace

Lines Client::processes_of_script(const Job& job) const {
  // Slurm 22.05 does not take JOB.batch here.
  Lines processes = split(commands_.call_once("scontrol", {"listpids", std::to_string(job.id)}), "\n");
  std::erase_if(processes, [](const std::string& line) {
    const Lines words = split(line, " ");
    return words.size() < 4 || words[2] != "batch";
  });
  return processes;
}

void Client::end_script(const Job& job) {
  Lines tasks = processes_of_script(job);
  std::erase_if(tasks, [](const std::string& line) { return split(line, " ")[3] != "0"; });
  if (tasks.empty()) throw Error(fmt::format("the script of job {} does not run on this node", job.id));
  kill_as_owner(job, tasks);
}

void Client::kill_children_of_script(const Job& job) const {
  // Slurm lists slurmstepd too, and us. For any job but root's, the owner's rights keep those safe.
  if (job.uid != 0) kill_as_owner(job, processes_of_script(job));
}

std::set<std::uint32_t> Client::end_leftovers(const Job& job) {
  Arguments steps;
  std::set<std::uint32_t> numbers;
  for (Row& step : numbered_steps(job)) {
    steps.push_back(step["StepID"]);
    numbers.insert(number(steps.back().substr(steps.back().find('.') + 1)));
  }
  // First, as Slurm does it, and so that they start no more steps.
  or_log([&] { kill_children_of_script(job); });
  if (steps.empty()) return numbers;
  // With SIGTERM, which leaves them time to save their work. One may end by itself meanwhile.
  steps.insert(steps.begin(), "--signal=TERM");
  or_log([&] { commands_.call_once("scancel", steps); });
  for (const auto end = Clock::now() + 5s; Clock::now() < end && !numbered_steps(job).empty();)
    std::this_thread::sleep_for(250ms);
  return numbers;
}

}  // namespace sanity::slurm
