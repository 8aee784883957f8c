// A cure: the changes that set a diagnostic right, in a form that a person or a program can follow to the letter.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/names.hpp"

namespace sanity::doctor {

// Each is made in one place, and has a case in tests/e2e/test_doctor_cures.py that applies it. That file checks both.
enum class CureKind : std::uint8_t {
  name_hook,
  link_hook,
  call_hook,
  wrap_hook,
  rename_hook,
  relink_hook,
  recall_hook,
  let_hook_run,
  sweep_schedule,
  prolog_flags,
  timeout,
  budget,
  reboot_settings,
  reconfigure,
  list_plugin,
  create_configuration,
  enforce,
  set_shared_dir,
  create_shared_dir,
  release_brake,
  give_to_root,
  close_to_writers,
  open_to_readers,
  hide_secret,
  let_command_run,
};
SANITY_NAMES(CureKind, "name-hook", "link-hook", "call-hook", "wrap-hook", "rename-hook", "relink-hook", "recall-hook",
             "let-hook-run", "sweep-schedule", "prolog-flags", "timeout", "budget", "reboot-settings", "reconfigure",
             "list-plugin", "create-configuration", "enforce", "set-shared-dir", "create-shared-dir", "release-brake",
             "give-to-root", "close-to-writers", "open-to-readers", "hide-secret", "let-command-run")

enum class Edit : std::uint8_t {
  run,      // the lines are commands for root's shell
  set,      // each KEY=VALUE takes the place of that key's setting, or is added if there is none
  append,   // to a file that may not exist yet
  insert,   // before `line`
  replace,  // `line`
  remove,   // `line`
};
SANITY_NAMES(Edit, "run", "set", "append", "insert", "replace", "remove")

struct CureStep {
  Edit edit = Edit::run;
  std::string file;
  Lines lines;
  int line = 0;  // from 1

  bool operator==(const CureStep&) const = default;
};

using CureSteps = std::vector<CureStep>;

struct Cure {
  Cure() = default;
  Cure(CureKind kind, CureSteps its_steps) : name(name_of(kind)), steps(std::move(its_steps)) {}

  std::string name;  // text, since a node with a later release may know more kinds
  CureSteps steps;   // in order; no step moves a line that a later one names

  // The first step that has lines.
  CureStep main_step() const;
  bool operator==(const Cure&) const = default;
};

CureStep to_run(Lines commands);
// "In /etc/slurm/plugstack.conf, before line 2:"
std::string heading_of(const CureStep& step);

// Quoted if a shell would not take it as it is.
std::string shell_word(const std::string& text);

}  // namespace sanity::doctor
