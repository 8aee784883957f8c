#include "prolog/owner.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "core/catalogue.hpp"
#include "core/handover.hpp"
#include "prolog/enforce.hpp"
#include "prolog/gate.hpp"
#include "prolog/messages.hpp"

namespace sanity {
namespace {

constexpr int unheard_status = 11;

// Root has its own record of the node checks that passed.
std::string account_of(const GateResult& result) {
  constexpr std::size_t most = 100;
  Remark remark{.say = result.timed_out ? Say::timed_out : Say::saw, .findings = result.findings};
  std::erase_if(remark.findings, [](const Finding& f) { return f.verdict <= Verdict::pass && !f.node.empty(); });
  std::ranges::stable_sort(remark.findings, std::greater<>(), &Finding::verdict);
  remark.findings.resize(std::min(remark.findings.size(), most));
  return encode(remark) + "\n";
}

// Prints what the warden says until it wants something else. Nothing, if the warden is gone.
std::optional<Remark> listen(LineReader& warden) {
  while (const auto line = warden.next()) {
    Remark remark = decode_remark(*line);
    if (remark.say != Say::print) return remark;
    for (const std::string& text : remark.lines) fmt::print(stderr, "{}\n", text);
  }
  return std::nullopt;
}

int without_root(const GateResult& result, const Plan& plan) {
  if (overall(result.findings) < Verdict::inconclusive) return 0;
  const bool halt = halts_without_root(result, plan);
  fmt::print(stderr, "sanity-check: root could not repeat the checks, so {}\n",
             halt ? "the job was stopped and no node was drained" : "the job runs regardless");
  return halt ? halt_status : 0;
}

// srun has no root beside it, but a step has. The plugin starts a warden for this one.
int appeal(const Occasion& occasion, const Handover& handover, const GateResult& result) {
  Arguments arguments = Slurm::inside(occasion.job);
  arguments.insert(arguments.end(),
                   {"--nodes=1", "--ntasks=1", "--mpi=none", "--quiet", own_program("stage"), "plead"});
  Launch launch = Slurm(occasion.config).srun(std::move(arguments));
  launch.environment[appeal_variable] = fmt::format("{}{}", handover.again ? 1 : 0, handover.request);
  Pipe input;
  Pipe output;
  launch.descriptors = {{STDIN_FILENO, input.read_end.get()}, {STDERR_FILENO, output.write_end.get()}};
  Process srun(launch);
  input.read_end.close();
  output.write_end.close();
  write_all(input.write_end.get(), account_of(result));
  input.write_end.close();

  LineReader lines(std::move(output.read_end));
  while (const auto line = lines.next()) {
    if (!line->starts_with("srun: ")) fmt::print(stderr, "{}\n", *line);
  }
  const int status = srun.wait_for(std::chrono::seconds(5)).value_or(-1);
  if (status == 0) return 0;
  return WIFEXITED(status) && WEXITSTATUS(status) == halt_status ? halt_status : without_root(result, occasion.plan);
}

}  // namespace

int hold_script(const Handover& handover, int restart) {
  LineReader warden(Descriptor(dup(warden_fd)));
  write_all(warden_fd, encode(Remark{.say = Say::starting, .restart = restart}) + "\n");
  auto remark = listen(warden);
  while (remark && remark->say == Say::gate) {
    const Config config = load_site_config();
    Plan plan;
    GateResult result;
    std::string account = encode(Remark{.say = Say::broke}) + "\n";
    try {
      const Occasion occasion = occasion_of(config, waiting_slurm(config).job(remark->job), handover);
      plan = occasion.plan;
      result = run_gate(occasion);
      account = account_of(result);
    } catch (const std::runtime_error& error) {
      fmt::print(stderr, "sanity-check: the checks could not be started: {}\n", printable(error.what(), 300));
    }
    write_all(warden_fd, account);
    remark = listen(warden);
    if (!remark) return without_root(result, plan);
  }
  return remark && remark->say == Say::halt ? halt_status : 0;
}

int hold_command(const Handover& handover) {
  const Config config = load_site_config();
  if (!handover.again && !any_partition_has_gate(config, handover)) return 0;
  const Job job = waiting_slurm(config).job(handover.job);
  const Occasion occasion = occasion_of(config, job, handover);
  // A batch job was checked before its script.
  if (!occasion.plan.has_gate() || (job.batch && !handover.again)) return 0;
  const GateResult result = run_gate(occasion);
  const int status = appeal(occasion, handover, result);
  try {
    // Only an allocation's first step is checked, so its later ones must not get to run either.
    if (status == halt_status && !handover.again) waiting_slurm(config).cancel(job);
  } catch (const SlurmError& error) {
    fmt::print(stderr, "sanity-check: the allocation could not be ended; do not use it: {}\n", error.what());
  }
  return status;
}

int plead() {
  const auto account = LineReader(Descriptor(STDIN_FILENO)).next();
  if (!account || !write_all(warden_fd, *account + "\n")) return unheard_status;
  LineReader warden{Descriptor(warden_fd)};
  const auto remark = listen(warden);
  if (!remark) return unheard_status;
  return remark->say == Say::halt ? halt_status : 0;
}

}  // namespace sanity
