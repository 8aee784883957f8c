// What a postmortem of many nodes costs the node that leads it: coordinator [NODES]
// The coordinator, the launcher, the connections and their keys are real. One process on loopback answers for all
// daemons at once, as healthy nodes of 8 GPUs whose checks take no time, but for one with wrong sums.
#include <sys/resource.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/exit_status.hpp"
#include "base/files.hpp"
#include "core/protocol/frames.hpp"
#include "daemon/link/listener.hpp"
#include "daemon/service.hpp"
#include "engine/confirm.hpp"
#include "slurm/client.hpp"
#include "tests/support/fleet.hpp"
#include "tests/support/measured.hpp"

namespace sanity {
namespace {

constexpr const char* bad_node = "n2";

Reply answer(const Command& command, const std::string& node, Fleet& fleet) {
  Reply reply{.serial = command.serial, .endpoint = node + ":1"};
  for (int gpu = 0; gpu < 8 && command.task == Task::measure; ++gpu) {
    Measurement& gemm = reply.measurements.emplace_back(gemm_on(node, 790 + gpu, h100));
    gemm.device.label = fmt::format("gpu{}", gpu);
  }
  for (const Team& team : command.teams) {
    std::ranges::copy_if(fleet.play({team.members}), std::back_inserter(reply.measurements),
                         [&](const Measurement& view) { return view.node == node; });
  }
  return reply;
}

// Writes its port to the standard output.
int play_daemons(const fs::path& key, int count) {
  const auto credentials = daemon::key_file_credentials(key);
  const daemon::RateLimit all_at_once(2 * count, 1ms);
  daemon::Listener listener(*credentials, {"127.0.0.1:*", [](const std::string&) { return true; },
                                           static_cast<std::size_t>(count), all_at_once, all_at_once});
  write_all(STDOUT_FILENO, split(listener.endpoint(), ":").back() + "\n");
  Fleet fleet(count);
  fleet.ill[bad_node] = Ailment::wrong;
  for (auto inputs = listener.inputs();; zmq::poll(inputs, 100ms)) {
    for (const auto& [connection, node, packet] : listener.receive()) {
      using enum daemon::PacketKind;
      if (packet.kind == ping) listener.send(connection, {pong});
      if (packet.kind == end_of_input) listener.send(connection, {ended});
      if (packet.kind != input) continue;
      std::string lines;
      for (const Frame& frame : cut_into_frames(node, dump(answer(parse_json<Command>(packet.text), node, fleet))))
        lines += frame.line();
      listener.send(connection, {output, lines});
    }
  }
}

void print_usage_of(const char* name, int who) {
  rusage usage{};
  getrusage(who, &usage);
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
  fmt::print("{}: {:.1f} s of CPU, {} MB at most\n", name, seconds(usage.ru_utime) + seconds(usage.ru_stime),
             usage.ru_maxrss * 1024 / 1'000'000);
}

int run(int count, const fs::path& folder) {
  daemon::allow_most_files();
  replace_file(folder / "key", daemon::as_text(daemon::random_secret()));
  fs::permissions(folder / "key", fs::perms::owner_read);
  Pipe port;
  const Process daemons({.descriptors = {{STDOUT_FILENO, port.write_end.get()}},
                         .work = [&] { return play_daemons(folder / "key", count); }});
  port.write_end.close();
  replace_file(folder / "sanity-check.conf",
               fmt::format(R"(daemon = {{ port = {}; key_file = "{}"; }};)",
                           LineReader(std::move(port.read_end)).next().value_or(""), (folder / "key").string()));
  replace_file(folder / "slurm.conf", fmt::format("NodeName=n[1-{}] NodeAddr=127.0.0.1", count));

  engine::JobContext context{.plan = make_plan({}, {.checks = {"gemm", "allreduce"}}, "", 0), .ended = true};
  context.job.keep_only(expand_hostlist(fmt::format("n[1-{}]", count)));
  // There is no Slurm to ask for a topology.
  context.config.slurm_bin_dir = folder;
  slurm::Client slurm(context.config);
  const auto start = Clock::now();
  Names named;
  {
    engine::Coordinator coordinator(
        slurm::launch_step({{SANITY_LAUNCH, context.job.hostlist, "stage"}, {{"SLURM_CONF", folder / "slurm.conf"}}}),
        context.job.nodes, {.patience = 45s});
    coordinator.ask({.task = Task::review});
    fmt::print("{} nodes have connected and answered after {:.1f} s {}\n", count, seconds_since(start),
               coordinator.complaint());
    for (const Finding& finding : engine::confirm(slurm, coordinator, context).findings) {
      if (finding.verdict > Verdict::warn) named.push_back(finding.node);
    }
  }
  fmt::print("gemm, allreduce and the rounds have named {} after {:.1f} s\n", printable(join(named), 80),
             seconds_since(start));
  print_usage_of("coordinator", RUSAGE_SELF);
  print_usage_of("launcher", RUSAGE_CHILDREN);
  return named == Names{bad_node} ? 0 : 1;
}

}  // namespace
}  // namespace sanity

int main(int count, char** values) {
  using namespace sanity;
  return run_as_command([&] {
    std::string folder = fs::temp_directory_path() / "sanity-check-XXXXXX";
    checked(mkdtemp(folder.data()) == nullptr ? -1 : 0, "cannot make a folder");
    const int status = run(count > 1 ? static_cast<int>(parse_integer(values[1], 4, 60'000)) : 4096, folder);
    fs::remove_all(folder);
    return status;
  });
}
