#include <sys/stat.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "tools/doctor/rules.hpp"

namespace sanity::doctor {
namespace {

struct Need {
  Purpose purpose;
  const char* topic;
  unsigned for_everyone;  // permission bits
  bool on_every_host;
};

constexpr auto needs = std::to_array<Need>({
    {Purpose::program, "programs", S_IROTH | S_IXOTH, true},
    {Purpose::node_program, "programs", S_IROTH | S_IXOTH, false},
    {Purpose::settings, "files", S_IROTH, true},
    {Purpose::secret, "notify", 0, false},
    {Purpose::site_command, "notify", 0, false},
    {Purpose::state, "state_dir", S_IROTH | S_IXOTH, false},
    {Purpose::shared, "shared_dir", S_IROTH | S_IXOTH, true},
});

void add(Diagnostics& diagnostics, const Diagnostic& diagnostic) {
  const auto same = [&](const Diagnostic& other) { return other.text == diagnostic.text; };
  if (std::ranges::none_of(diagnostics, same)) diagnostics.push_back(diagnostic);
}

Cure command_on(const std::string& path, CureKind kind, std::string_view command) {
  return {kind, {to_run({fmt::format("{} {}", command, shell_word(path))})}};
}

void judge_inode(const Need& need, const Inode& inode, bool above, Diagnostics& diagnostics) {
  const std::string path = inode.path;
  const auto say = [&](Severity severity, std::string_view text, CureKind kind, std::string_view command) {
    add(diagnostics, {severity, need.topic, fmt::format("{} {}", path, text), command_on(path, kind, command)});
  };
  // A file server that squashes root gives its files to another user.
  if (!inode.root_owns) {
    say(need.purpose == Purpose::shared ? Severity::warning : Severity::mistake,
        "is not root's, and root trusts what is there.", CureKind::give_to_root, "chown root");
  }
  const bool is_folder_of_ours = !above && (need.purpose == Purpose::state || need.purpose == Purpose::shared);
  const unsigned others_write = S_IWOTH | (inode.root_group && !is_folder_of_ours ? 0 : S_IWGRP);
  const bool like_tmp = above && (inode.mode & S_ISVTX) != 0;
  if ((inode.mode & others_write) != 0 && !like_tmp) {
    say(Severity::mistake, "can be written by others than root, and root trusts what is there.",
        CureKind::close_to_writers, "chmod go-w");
  }
  const unsigned wanted = above && need.for_everyone != 0 ? S_IXOTH : need.for_everyone;
  if ((inode.mode & wanted) != wanted) {
    const char* letters = (wanted & S_IXOTH) != 0 ? "rx" : "r";
    say(Severity::mistake, "is closed to the jobs' owners, who need it.", CureKind::open_to_readers,
        fmt::format("chmod a+{}", above ? "x" : letters));
  }
}

void judge_purpose(const Need& need, const PathFacts& facts, Diagnostics& diagnostics) {
  const std::string path = facts.path;
  const unsigned mode = facts.chain.front().mode;
  const auto say = [&](Severity severity, std::string_view text, const Cure& cure = {}) {
    diagnostics.push_back({severity, need.topic, fmt::format("{} {}", path, text), cure});
  };
  if (facts.purpose == Purpose::secret && (mode & S_IROTH) != 0) {
    say(Severity::warning, "holds a webhook's URL, and everyone can read it.",
        command_on(path, CureKind::hide_secret, "chmod 600"));
  }
  if (facts.purpose == Purpose::site_command && (mode & S_IXUSR) == 0)
    say(Severity::mistake, "cannot be run.", command_on(path, CureKind::let_command_run, "chmod u+x"));
  if (facts.purpose == Purpose::state && facts.on_network) {
    say(Severity::mistake, "is on a network file system. Each node needs one of its own, on a local disk.");
  }
  if ((facts.purpose == Purpose::state || facts.purpose == Purpose::shared) && facts.refuses_root) {
    say(Severity::mistake, "cannot be written by root: it is read-only, or exported with root_squash.");
  }
}

void judge_path(const PathFacts& facts, bool runs_jobs, Diagnostics& diagnostics) {
  const Need& need = *std::ranges::find(needs, facts.purpose, &Need::purpose);
  const std::string path = facts.path;
  if (!facts.chain.empty()) {
    for (const Inode& inode : facts.chain) judge_inode(need, inode, &inode != facts.chain.data(), diagnostics);
    judge_purpose(need, facts, diagnostics);
  } else if (!facts.error.empty()) {
    // Only root need reach these, and we may be someone else.
    diagnostics.push_back({need.for_everyone == 0 ? Severity::warning : Severity::mistake, need.topic,
                           fmt::format("{} cannot be reached: {}.", path, facts.error)});
  } else if (facts.purpose == Purpose::shared) {
    diagnostics.push_back({Severity::warning, need.topic, path + " does not exist. Is it mounted?",
                           command_on(path, CureKind::create_shared_dir, "install -d -m 755")});
  } else if (facts.purpose == Purpose::node_program && !runs_jobs) {
    add(diagnostics, {Severity::note, need.topic,
                      "This host lacks programs that only compute nodes need. With --nodes, they are checked there."});
  } else if (facts.purpose != Purpose::state) {
    diagnostics.push_back(
        need.on_every_host || runs_jobs
            ? Diagnostic{Severity::mistake, need.topic, path + " is missing."}
            : Diagnostic{Severity::warning, need.topic, path + " is missing here. Compute nodes need it."});
  }
}

// The portable package takes these two libraries from the host, which need not have them until they are used.
bool is_unused(const std::string& library, const HostFacts& host) {
  const NotifySettings& notify = host.config.notify;
  const bool notifies = !notify.webhooks.empty() || !notify.command.empty() || !notify.on_drain.empty();
  return (library.starts_with("libcurl.") && !notifies) || (library.starts_with("libmunge.") && !host.daemon_runs);
}

void judge_libraries(const HostFacts& host, Diagnostics& diagnostics) {
  for (auto [program, missing] : host.missing_libraries) {
    std::erase_if(missing, [&](const std::string& library) { return is_unused(library, host); });
    if (missing.empty() || (program.ends_with("-cuda") && !host.has_gpu)) continue;
    const bool needed = host.runs_jobs || program == "stage";
    diagnostics.push_back({needed ? Severity::mistake : Severity::warning, "libraries",
                           fmt::format("{} lacks {}. {}", program, join(missing),
                                       needed ? "Install that; for a worker, LD_LIBRARY_PATH in 'environment' will do."
                                              : "That matters only on compute nodes.")});
  }
  if (host.has_gpu && !host.missing_libraries.contains("worker-cuda")) {
    diagnostics.push_back(
        {Severity::mistake, "programs",
         "This host has GPUs, and no worker-cuda. Install sanity-check-cuda, or build with CUDA and NCCL."});
  }
}

}  // namespace

Diagnostics judge_host(const HostFacts& host) {
  Diagnostics diagnostics;
  for (const PathFacts& path : host.paths) judge_path(path, host.runs_jobs, diagnostics);
  judge_libraries(host, diagnostics);
  return diagnostics;
}

}  // namespace sanity::doctor
