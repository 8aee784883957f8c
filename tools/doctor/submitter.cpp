#include "tools/doctor/submitter.hpp"

#include <pwd.h>
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>

#include "base/subprocess.hpp"

namespace sanity::doctor {
namespace {

constexpr std::size_t longest_reply = 16 << 20;

volatile std::sig_atomic_t proof_signalled = 0;

}  // namespace

SignalWatch::SignalWatch() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    earlier_[number] = std::signal(number, [](int) { proof_signalled = 1; });
    if (earlier_[number] == SIG_IGN && number == SIGHUP) std::signal(number, SIG_IGN);
  }
}

SignalWatch::~SignalWatch() {
  for (const auto& [number, action] : earlier_) std::signal(number, action);
}

void SignalWatch::throw_if_signalled() {
  if (proof_signalled != 0) throw ProofInterrupted();
}

Submitter::Submitter(const fs::path& slurm_bin_dir, const std::string& user) : commands_(slurm_bin_dir, {}) {
  const bool is_number = !user.empty() && user.size() < 10 && user.find_first_not_of("0123456789") == std::string::npos;
  const passwd* entry = user.empty() ? getpwuid(geteuid()) : getpwnam(user.c_str());
  if (entry == nullptr && is_number) entry = getpwuid(slurm::number(user));
  if (entry == nullptr) {
    throw InputError(
        fmt::format("this host has no user '{}'.", user.empty() ? std::to_string(geteuid()) : printable(user, 80)));
  }
  name_ = entry->pw_name;
  home_ = entry->pw_dir;
  if (entry->pw_uid == geteuid()) return;
  if (geteuid() != 0) throw InputError("--user needs root, who alone may submit as someone else.");
  switch_user_ = {"/usr/bin/setpriv", fmt::format("--reuid={}", entry->pw_uid),
                  fmt::format("--regid={}", entry->pw_gid), "--init-groups"};
}

Arguments Submitter::as_user(const Arguments& command) const {
  Arguments whole = switch_user_;
  whole.insert(whole.end(), command.begin(), command.end());
  return whole;
}

CommandResult Submitter::run(const std::string& program, const Arguments& arguments, std::chrono::seconds limit) const {
  Launch launch = commands_.launch(program, arguments);
  launch.arguments = as_user(launch.arguments);
  launch.environment["HOME"] = home_;
  launch.environment["USER"] = name_;
  return finish(std::move(launch), limit);
}

CommandResult Submitter::finish(Launch launch, std::chrono::seconds limit) {
  std::list<Subprocess> one;
  const std::string program = launch.arguments.front();
  const Subprocess& command = one.emplace_back(std::move(launch), limit, false, longest_reply);
  Subprocess::finish(one, SignalWatch::throw_if_signalled);
  // The terminal's interrupt reaches the command too.
  SignalWatch::throw_if_signalled();
  if (command.start_error() != 0)
    return {false, fmt::format("{}: {}", program, std::generic_category().message(command.start_error()))};
  if (!command.status()) return {false, fmt::format("no answer in {} s", limit.count())};
  return {command.status() == 0, command.output()};
}

}  // namespace sanity::doctor
