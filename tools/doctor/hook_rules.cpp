#include "tools/doctor/hook_rules.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tools/doctor/edits.hpp"

namespace sanity::doctor {
namespace {

class HookJudge {
 public:
  HookJudge(const Hook& hook, const SlurmConf& conf, const SlurmFacts& slurm, const HostFacts& host)
      : hook_(hook), conf_(conf), slurm_(slurm), key_(lower(hook.key)), ours_(host.program(hook.program)) {
    if (conf.settings.contains(key_)) values_ = conf.settings.at(key_);
    if (conf.hooks.contains(key_)) trace_ = conf.hooks.at(key_);
  }

  std::optional<Diagnostic> judge() const {
    if (values_.empty()) {
      return say(hook_.if_absent, fmt::format("It is not set, so {}.", hook_.loss), {CureKind::name_hook, name(ours_)});
    }
    // A script that serves several hooks calls the others' programs too, each on its condition.
    const auto is_stray = [&](const HookCall& call) {
      const bool meant = call.flow.reach == Reach::maybe && call.named.filename() == hook_.program;
      return call.target != HookTarget::ours && (call.flow.reach == Reach::always || meant);
    };
    const auto sure = calls_reached(Reach::always);
    if (sure.size() > 1)
      return say(Severity::mistake, fmt::format("{} is run {} times. Keep one.", ours_, sure.size()));
    if (!sure.empty()) return std::nullopt;
    if (const auto unsure = calls_reached(Reach::maybe); !unsure.empty()) {
      return say(std::min(Severity::warning, hook_.if_absent),
                 fmt::format("Ours may not run: {}. Where it does not, {}.", unsure.front().flow.why, hook_.loss));
    }
    if (const auto stray = std::ranges::find_if(trace_.calls, is_stray); stray != trace_.calls.end())
      return judge_stray(*stray);
    if (const auto dead = calls_reached(Reach::never); !dead.empty()) return judge_dead(dead.front());
    return judge_without_ours();
  }

 private:
  Diagnostic say(Severity severity, const std::string& text, const Cure& cure = {}) const {
    return {severity, hook_.key, text, cure};
  }

  std::vector<HookCall> calls_reached(Reach reach) const {
    auto calls = trace_.calls;
    std::erase_if(calls,
                  [&](const HookCall& call) { return call.target != HookTarget::ours || call.flow.reach != reach; });
    return calls;
  }

  CureSteps name(const std::string& program) const {
    const bool spaced = program.find(' ') != std::string::npos;
    return set_in_slurm_conf(slurm_, {fmt::format(R"({0}={1}{2}{1})", hook_.key, spaced ? "\"" : "", program)});
  }

  Diagnostic judge_stray(const HookCall& call) const {
    const std::string named = call.named;
    const bool is_copy = call.target == HookTarget::copy;
    Diagnostic diagnostic =
        say(Severity::mistake, is_copy ? named + " is a copy of ours, which cannot find its programs and does nothing."
                                       : fmt::format("{} is not this installation's {}.", named, hook_.program));
    if (values_ == Lines{named}) {
      diagnostic.cure = {CureKind::rename_hook, name(ours_)};
    } else if (is_copy || call.is_link) {
      diagnostic.cure = {CureKind::relink_hook,
                         {to_run({fmt::format("ln -sf {} {}", shell_word(ours_), shell_word(named))})}};
    } else if (const auto at = call.line_text.find(named); at != std::string::npos) {
      const std::string line = std::string(call.line_text).replace(at, named.size(), ours_);
      diagnostic.cure = {CureKind::recall_hook, {{Edit::replace, call.script, {line}, call.line}}};
    }
    return diagnostic;
  }

  // The site meant to run it, so this is a mistake even where leaving it out is none.
  Diagnostic judge_dead(const HookCall& call) const {
    const std::string text = fmt::format("Ours does not run: {}. So {}.", call.flow.why, hook_.loss);
    if (call.lacks_x.empty()) return say(Severity::mistake, text, joining());
    return say(Severity::mistake, text, {CureKind::let_hook_run, {to_run({"chmod a+x " + shell_word(call.lacks_x)})}});
  }

  Diagnostic judge_without_ours() const {
    if (!trace_.absent.empty() && slurm_.host_is_node) {
      return say(
          Severity::mistake,
          fmt::format("{} matches no file on this node, and Slurm cannot run it.", trace_.absent.front().string()),
          trace_.free_link.empty() ? Cure() : joining());
    }
    if (!trace_.absent.empty() || !trace_.unreadable.empty() || (!trace_.unseen.empty() && !slurm_.host_is_node))
      return open_question();
    return say(hook_.if_absent, fmt::format("{} does not run ours, so {}.", join(values_), hook_.loss), joining());
  }

  Diagnostic open_question() const {
    std::string cause;
    if (!trace_.unreadable.empty()) cause = trace_.unreadable.front().string() + " cannot be read by this user";
    if (!trace_.unseen.empty()) cause = trace_.unseen.front().string() + " is not on this host";
    if (!trace_.absent.empty()) cause = trace_.absent.front().string() + " is not on this host";
    Diagnostic diagnostic = say(std::min(Severity::warning, hook_.if_absent),
                                cause +
                                    ", so whether it runs ours cannot be told here. Keep the setting, and have root "
                                    "run doctor --nodes, which reads it on the compute nodes.");
    diagnostic.open_question = true;
    return diagnostic;
  }

  // One script often serves as both Prolog and Epilog, and a line in it would run in both.
  bool serves_another_hook(const fs::path& path) const {
    return std::ranges::any_of(
        conf_.hooks, [&](const auto& hook) { return hook.first != key_ && hook.second.visited.contains(path); });
  }

  // Adds ours to what the site runs.
  Cure joining() const {
    const std::string call = shell_word(ours_) + " || exit";
    if (!trace_.free_link.empty() && !serves_another_hook(trace_.folder)) {
      return {CureKind::link_hook,
              {to_run({fmt::format("ln -s {} {}", shell_word(ours_), shell_word(trace_.free_link))})}};
    }
    // Straight after #!, where nothing can have ended the script.
    if (!trace_.own_script.empty() && !serves_another_hook(trace_.own_script))
      return {CureKind::call_hook, {{Edit::insert, trace_.own_script, {call}, 2}}};
    const std::string wrapper = slurm_.conf_file.parent_path() / fmt::format("{}-with-sanity-check", hook_.program);
    const std::string& sites = values_.front();
    if (values_.size() > 1 || !sites.starts_with('/') || sites.find_first_of("*?[") != std::string::npos ||
        sites == wrapper)
      return {};
    CureSteps steps = {to_run({fmt::format(R"(printf '%s\n' '#!/bin/sh' {} {} >{})", shell_word(call),
                                           shell_word("exec " + shell_word(sites)), shell_word(wrapper)),
                               "chmod 755 " + shell_word(wrapper)})};
    add_steps(steps, name(wrapper));
    return {CureKind::wrap_hook, steps};
  }

  const Hook& hook_;
  const SlurmConf& conf_;
  const SlurmFacts& slurm_;
  std::string key_;
  std::string ours_;
  Lines values_;
  HookTrace trace_;
};

}  // namespace

std::optional<Diagnostic> judge_hook(const Hook& hook, const SlurmConf& conf, const SlurmFacts& slurm,
                                     const HostFacts& host) {
  return HookJudge(hook, conf, slurm, host).judge();
}

}  // namespace sanity::doctor
