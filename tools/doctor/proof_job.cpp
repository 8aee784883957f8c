// Submits the proving job, waits for it, and fetches what it left.
#include <unistd.h>

#include <random>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "base/subprocess.hpp"
#include "core/protocol/json.hpp"
#include "core/protocol/plugin_variables.hpp"
#include "slurm/client.hpp"
#include "store/job_records.hpp"
#include "tools/doctor/proof_placement.hpp"

namespace sanity::doctor {
namespace {

constexpr std::chrono::minutes proof_time_limit{5};
// Nodes publish their records without holding up the job.
constexpr auto usual_delivery = 2s;
constexpr auto longest_delivery = 20s;
// Slurm reuses a job's id, and the nodes' clocks may differ by as much as MUNGE allows.
constexpr std::int64_t clock_difference = 300;
constexpr const char* output_follows = "--- the output ---";

// $1 is the folder of the job's records, and $2 the job's output, which is removed.
const std::string fetching_script = fmt::format(
    R"(for file in "$1"/*.json; do cat -- "$file"; echo; done 2>/dev/null; echo '{}'; head -c 65536 -- "$2" 2>/dev/null; rm -f -- "$2"; true)",
    output_follows);

bool is_waiting(const std::string& state) {
  return state == "PENDING" || state == "CONFIGURING" || state.starts_with("REQUEUE");
}

// Of squeue's reasons. Some are followed by a sentence, and many others are nothing else.
bool waits_for_room(const std::string& reason) {
  const auto starts = {"None",           "Resources",   "Priority", "ReqNodeNotAvail",
                       "Nodes required", "Reservation", "BeginTime"};
  return reason.empty() || std::ranges::any_of(starts, [&](const char* start) { return reason.starts_with(start); });
}

bool is_under_way(const std::string& state) {
  return std::ranges::count(split("RUNNING COMPLETING SUSPENDED STOPPED RESIZING SIGNALING STAGE_OUT", " "), state) > 0;
}

// Whether no other record is to be waited for.
bool tell_all(const std::vector<Record>& records) {
  const auto has = [&](Stage stage) { return std::ranges::count(records, stage, &Record::stage) > 0; };
  return was_stopped(records) || (has(Stage::prolog) && has(Stage::gate) && has(Stage::epilog));
}

void pause_briefly(std::chrono::milliseconds time) {
  std::this_thread::sleep_for(time);
  SignalWatch::throw_if_signalled();
}

class ProofJob {
 public:
  ProofJob(const Config& config, const ProofOptions& options)
      : config_(config),
        options_(options),
        submitter_(config.slurm_bin_dir, options.user),
        name_(fmt::format("sanity-check-doctor-{:08x}", std::random_device()())) {
    facts_.user = submitter_.name();
    facts_.output_file =
        fs::absolute(options.folder.empty() ? submitter_.home() : fs::path(options.folder)) / (name_ + ".out");
    if (facts_.output_file.string().find_first_of("%\\") != std::string::npos)
      throw InputError(
          "Slurm would take the % or \\ in the output's folder for a pattern. Give another with --folder.");
  }

  ProofFacts run() {
    const SignalWatch signals;
    try {
      facts_.sbatch_has_option =
          submitter_.run("sbatch", {"--help"}).output.find("--sanity-check=") != std::string::npos;
      ways_ = ways_to_try(config_, submitter_, options_);
      if (submit() && await_end()) fetch();
    } catch (const ProofInterrupted&) {
      facts_.end = ProofEnd::interrupted;
    } catch (const slurm::Error& error) {
      facts_.complaint = error.what();
    }
    if (submitted_) tidy_up();
    return facts_;
  }

 private:
  Arguments shared_options() const {
    Arguments arguments = {"--ntasks=1", "--chdir=/", "--time-min=2",
                           fmt::format("--time={}", proof_time_limit.count())};
    if (!options_.qos.empty()) arguments.push_back("--qos=" + options_.qos);
    arguments.insert(arguments.end(), options_.sbatch_options.begin(), options_.sbatch_options.end());
    arguments.insert(arguments.end(), {"--nodes=1", "--job-name=" + name_});
    return arguments;
  }

  Arguments job_options() const {
    Arguments job = shared_options();
    if (!options_.node.empty()) job.push_back("--nodelist=" + options_.node);
    // The passive checks put no load on the node, and asking for them gives the job a gate.
    if (facts_.sbatch_has_option) job.insert(job.end(), {"--sanity-check=passive", "--sanity-check-on-fail=stop"});
    job.insert(job.end(), {"--no-requeue", "--output=" + facts_.output_file.string(),
                           fmt::format("--wrap=echo {} ${{SLURM_SPANK_{}:+{}}} ${{{}:+{}}}", script_mark,
                                       request_variable, request_sign, restart_count_variable, plugin_sign)});
    return job;
  }

  // In the best way that is left, and in the place of any earlier job.
  bool submit() {
    Arguments job = job_options();
    const PlacementChoice choice = choose_placement(submitter_, job, ways_);
    if (!choice.options) {
      if (!submitted_) facts_.complaint = choice.complaint;
      return false;
    }
    if (std::exchange(submitted_, true)) cancel();
    placement_ = *choice.options;
    facts_.placement = join(placement_, " ");
    job.insert(job.begin(), placement_.begin(), placement_.end());
    // So that Slurm removes the job if doctor is killed.
    job.push_back(fmt::format("--deadline=now+{}", std::chrono::seconds(options_.wait + 2 * proof_time_limit).count()));
    const CommandResult result = submitter_.run("sbatch", job);
    if (!result.succeeded) facts_.complaint = complaint_in(result.output);
    return result.succeeded;
  }

  // By name, since a site's plugins may add anything to what sbatch prints.
  void look() {
    auto rows =
        submitter_.commands().table("squeue", {"--all", "--states=all", "--name=" + name_, "--user=" + facts_.user},
                                    {"JobID", "State", "Reason", "NodeList", "StartTime"});
    facts_.complaint.clear();
    std::ranges::sort(rows, std::greater<>(), [](const slurm::Row& row) { return slurm::number(row.at("JobID")); });
    // The controller forgets a job after MinJobAge.
    facts_.state = rows.empty() ? "" : rows[0]["State"];
    if (rows.empty()) return;
    if (facts_.job != slurm::number(rows[0]["JobID"])) {
      fmt::print(stderr, "Job {} was submitted as {}, with {}. It may wait {} s for a node.\n", rows[0]["JobID"],
                 facts_.user, facts_.placement, options_.wait.count());
    }
    facts_.job = slurm::number(rows[0]["JobID"]);
    facts_.state_reason = printable(rows[0]["Reason"], 200);
    facts_.start_time = slurm::number(rows[0]["StartTime"]);
    if (!rows[0]["NodeList"].empty()) facts_.node = expand_hostlist(rows[0]["NodeList"]).front();
  }

  bool await_end() {
    const auto begin = Clock::now();
    auto deadline = begin + options_.wait;
    facts_.end = ProofEnd::not_started;
    facts_.state = "PENDING";
    for (;; pause_briefly(Clock::now() - begin < 10s ? 300ms : 1000ms)) {
      try {
        look();
      } catch (const slurm::Error& error) {
        facts_.complaint = error.what();
      }
      facts_.waited = std::chrono::floor<std::chrono::seconds>(Clock::now() - begin);
      if (!is_waiting(facts_.state) && !is_under_way(facts_.state)) break;
      if (is_under_way(facts_.state) && facts_.end == ProofEnd::not_started) {
        facts_.end = ProofEnd::not_ended;
        deadline = Clock::now() + proof_time_limit + 2 * (config_.limits.prolog_budget + enforcing_time);
      }
      if (Clock::now() >= deadline) return false;
      // Unless EnforcePartLimits is set, Slurm takes a job that its partition will never start, even with --test-only.
      if (facts_.state == "PENDING" && !waits_for_room(facts_.state_reason) && !ways_.empty()) submit();
    }
    facts_.end = facts_.node.empty() ? ProofEnd::removed : ProofEnd::ended;
    return facts_.end == ProofEnd::ended;
  }

  // With the lines of srun itself among them.
  std::vector<Record> records_in(const Lines& lines) const {
    std::vector<Record> records;
    for (const std::string& line : lines) {
      try {
        Record record = decode_record(line);
        if (record.job == facts_.job && record.time >= facts_.start_time - clock_difference)
          records.push_back(std::move(record));
      } catch (const std::exception&) {
        continue;
      }
    }
    return records;
  }

  std::vector<Record> shared_records(const std::function<bool(const std::vector<Record>&)>& suffice,
                                     Clock::time_point deadline) const {
    const auto read = [&] {
      std::string text;
      for (const Record& record : store::JobRecords(config_.shared_dir).read_job(facts_.job).records)
        text += encode(record) + "\n";
      return text;
    };
    for (; !config_.shared_dir.empty(); pause_briefly(200ms)) {
      auto records = records_in(split(ask_detached(read, 5s).value_or(""), "\n"));
      if (suffice(records) || Clock::now() >= deadline) return records;
    }
    return {};
  }

  Arguments fetching_command() const {
    return {"/bin/sh",         "-c", fetching_script, "sh", store::JobRecords(config_.state_dir).folder_of(facts_.job),
            facts_.output_file};
  }

  // Returns the records, and keeps the output.
  std::optional<std::vector<Record>> take(const CommandResult& fetched) {
    const auto mark = fetched.output.find(output_follows);
    if (!fetched.succeeded || mark == std::string::npos) {
      facts_.complaint = complaint_in(fetched.output);
      return std::nullopt;
    }
    if (facts_.output.empty())
      facts_.output = trim(fetched.output.substr(mark + std::string_view(output_follows).size()));
    return records_in(split(fetched.output.substr(0, mark), "\n"));
  }

  void fetch_here() {
    const Arguments command = fetching_command();
    take(submitter_.run(command.front(), {command.begin() + 1, command.end()}, 10s));
  }

  // srun brings it back, so nothing need be shared. Root needs no allocation for that; others wait for a second job.
  std::optional<std::vector<Record>> fetch_from_node() {
    if (geteuid() == 0) {
      Arguments step = {"--no-allocate", "--quiet", "--mpi=none", "--nodelist=" + facts_.node};
      std::ranges::move(submitter_.as_user(fetching_command()), std::back_inserter(step));
      if (auto records = take(Submitter::finish(slurm::Client(config_).srun(step), 60s))) return records;
    }
    if (slurm::Client(config_).node_states(facts_.node)[facts_.node].out_of_service) {
      facts_.complaint = "it is out of service, so only root can reach it";
      return std::nullopt;
    }
    Arguments job = placement_;
    std::ranges::move(shared_options(), std::back_inserter(job));
    job.insert(job.end(), {"--quiet", "--mpi=none", "--nodelist=" + facts_.node,
                           fmt::format("--immediate={}", options_.wait.count())});
    if (facts_.sbatch_has_option) job.emplace_back("--sanity-check=none");
    std::ranges::move(fetching_command(), std::back_inserter(job));
    return take(submitter_.run("srun", job, options_.wait + config_.limits.prolog_budget + 60s));
  }

  void fetch() {
    const auto ended = Clock::now();
    const auto shared = shared_records(tell_all, ended + usual_delivery);
    fetch_here();
    if (!tell_all(shared) || (facts_.output.empty() && !was_stopped(shared))) facts_.records = fetch_from_node();
    if (!facts_.records) {
      const auto later = tell_all(shared) ? shared : shared_records(tell_all, ended + longest_delivery);
      if (!later.empty()) facts_.records = later;
    } else if (!config_.shared_dir.empty() && std::ranges::any_of(*facts_.records, &Record::gated)) {
      const auto has_any = [](const std::vector<Record>& records) { return !records.empty(); };
      facts_.undelivered = shared_records(has_any, ended + longest_delivery).empty();
    }
  }

  static void run_despite_signals(Launch launch) {
    launch.lifetime = Lifetime::survivor;
    Subprocess(std::move(launch), 45s).finish();
  }

  // By name, which also finds a job whose sbatch was interrupted.
  void cancel() const {
    run_despite_signals(submitter_.commands().launch("scancel", {"--name=" + name_, "--user=" + facts_.user}));
  }

  void tidy_up() const {
    cancel();
    if (facts_.end != ProofEnd::ended)
      run_despite_signals({submitter_.as_user({"/bin/rm", "-f", "--", facts_.output_file})});
  }

  const Config& config_;
  const ProofOptions& options_;
  Submitter submitter_;
  std::string name_;
  std::vector<Arguments> ways_;
  Arguments placement_;
  bool submitted_ = false;
  ProofFacts facts_;
};

}  // namespace

ProofFacts run_proof_job(const Config& config, const ProofOptions& options) {
  return ProofJob(config, options).run();
}

}  // namespace sanity::doctor
