// `sanity-check watch`. The status is on the job's batch host, and a step of the job fetches it, so that it is Slurm
// that lets in only the owner.
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/subprocess.hpp"
#include "report/watch_text.hpp"
#include "store/job_folder.hpp"
#include "store/watch_files.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/job_id.hpp"

namespace sanity::cli {
namespace {

// What the batch host has of the job: {"status": ...}, or {"trouble": "..."}.
Json read_status_here(std::uint32_t job) {
  if (!store::JobFolder(job).has(store::Mark::watched))
    return {{"trouble", "it is not watched. Submit it with --sanity-check-watch=report"}};
  sockaddr_un address{.sun_family = AF_UNIX};
  store::WatchFiles(job).socket().string().copy(address.sun_path, sizeof address.sun_path - 1);
  Descriptor gatherer(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  if (connect(gatherer.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {{"trouble", "it has only just started, or sanity-checkd does not run on its batch host"}};
  const auto line = await_input({gatherer.get()}, 10s) ? LineReader(std::move(gatherer), 1 << 24).next() : std::nullopt;
  if (!line) return {{"trouble", "sanity-checkd on its batch host gave no answer"}};
  return {{"status", Json::parse(*line)}};
}

Json fetch_status(const slurm::Client& slurm, const Job& job) {
  if (fs::exists(store::WatchFiles(job.id).socket())) return read_status_here(job.id);
  // Slurm starts a step for nobody else, not even for root.
  slurm::become_owner({.user = job.user, .uid = job.uid, .gid = job.gid});
  const std::string host = job.batch ? job.batch_host : job.nodes.at(0);
  Arguments arguments = slurm::Client::inside(job);
  arguments.insert(arguments.end(),
                   {"--nodelist=" + host, "--nodes=1", "--ntasks=1", "--gres=none", "--mpi=none", "--input=none",
                    "--quiet", fs::read_symlink("/proc/self/exe"), "watch", "--here", std::to_string(job.id)});
  Subprocess step(slurm.srun(std::move(arguments)), 20s, true);
  // A site's TaskProlog may have printed something first.
  const Lines lines = split(step.finish().output(), "\n");
  if (Json answer = Json::parse(lines.empty() ? "" : lines.back(), nullptr, false); answer.is_object()) return answer;
  return {{"trouble", fmt::format("a step on {} could not fetch its status: {}", host,
                                  step.status() ? step.last_line() : "no answer in 20 s")}};
}

int exit_status_of(const JobStatus& status) {
  const JobPace& pace = status.pace;
  const bool is_fault = pace.hang >= HangKind::mismatch || !status.lost_links.empty();
  if (is_fault || pace.stalled || !pace.stragglers.empty() || status.network_slowdown > 0) return exit_unhealthy;
  return pace.ranks == 0 || pace.unwatched_ranks > 0 || !status.silent_nodes.empty() ? exit_inconclusive : exit_healthy;
}

void print_status_json(std::uint32_t job, const JobStatus& status, const std::string& headline, const Lines& notes) {
  Json json = status;
  json.erase("pace");
  json.update(Json(status.pace));
  json.update({{"job", job}, {"headline", headline}, {"notes", notes}});
  fmt::print("{}", dump_report(std::move(json)));
}

int print_status_here(const std::string& job) {
  fmt::print("{}\n", dump(read_status_here(slurm::number(job))));
  // Anything else would count among the exit codes of the job's steps.
  return exit_healthy;
}

int watch_job(const Config& config, const std::string& typed, bool json) {
  const slurm::Client slurm(config);
  Job job;
  try {
    job = slurm.job(find_job(slurm, config, typed).id);
    if (job.leader != job.id) job = slurm.job(job.leader);
  } catch (const slurm::Error& error) {
    throw InputError(fmt::format("cannot watch job {}: {}", printable(trim(typed), 60), error.what()));
  }
  if (getuid() != 0 && getuid() != job.uid)
    throw InputError(fmt::format("job {} is {}'s, and only its owner and root can watch it.", job.id, job.user));
  if (!job.is_running() || job.is_suspended())
    throw InputError(fmt::format("job {} is {}, and only a running job can be watched. See: sanity-check report {}",
                                 job.id, lower(job.state), job.id));

  const Json answer = fetch_status(slurm, job);
  if (!answer.contains("status")) {
    const std::string headline = "nothing is known, since " + printable(answer.value("trouble", ""), 300);
    json ? print_status_json(job.id, {.mode = Watch::off}, headline, {})
         : fmt::print("Job {}: {}.\n", job.id, headline);
    return exit_inconclusive;
  }
  const auto status = answer["status"].get<JobStatus>();
  if (json) {
    print_status_json(job.id, status, report::watch_headline(status), report::watch_notes(status));
  } else {
    fmt::print("{}\n", join(report::watch_text(job.id, status), "\n"));
  }
  return exit_status_of(status);
}

}  // namespace

void add_watch_command(CommandLine& line) {
  const auto job = std::make_shared<std::string>();
  const auto here = std::make_shared<bool>();
  CLI::App& watch = line.add(
      {"watch", "Show a running job's pace, who waits for whom, and its stragglers.",
       "0 the job keeps its pace; 1 a hang, a stall, a straggler, or a lost or slow link; 3 some or all of its ranks "
       "are not watched",
       [&line, job, here] { return *here ? print_status_here(*job) : watch_job(line.config(), *job, line.json()); },
       "usage or configuration, or a job that does not run or is another's,"});
  watch.add_option("job", *job, "A job's id, or ARRAY_TASK")->required();
  // For the step that the command starts on the job's batch host.
  watch.add_flag("--here", *here)->group("");
}

}  // namespace sanity::cli
