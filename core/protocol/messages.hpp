// What the stages say to each other, one line of JSON each.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "core/config/config.hpp"
#include "core/judge/judge.hpp"
#include "core/model/aftermath.hpp"
#include "core/policy/script_environment.hpp"
#include "core/policy/spares.hpp"
#include "core/protocol/work.hpp"

namespace sanity::inline core {

enum class Task : std::uint8_t {
  greet,    // answer with an endpoint for the rendezvous
  survey,   // the node checks' measurements: the prolog's where it has them, and otherwise new ones
  measure,  // new measurements of the node checks
  collect,  // the collectives
  // For the node that a retest is about.
  acknowledge,  // its held events are dealt with
  renew,        // and its baselines no longer apply
  keep,         // stores the record
  prepare,      // the gate's first: answer with nothing, or with why the checks cannot run on this node.
                // An administrator's retest begins with it too, and names its subject.
  describe,     // answer with a text about the node: for certify, for doctor, or on the jobs of its bad devices
  review,       // after the job has failed: how it ended on this node, and what the passive checks say now
  witness,      // answer with those of the subject's nodes that cannot be reached from here
  vouch,        // after a silence: whether the node has had the job all along, and what the daemon's looks find now
};
SANITY_NAMES(Task, "greet", "survey", "measure", "collect", "acknowledge", "renew", "keep", "prepare", "describe",
             "review", "witness", "vouch")

// The launcher of root's agents ends once a node's daemon has not answered it for so long.
constexpr std::chrono::seconds time_to_miss_daemon{10};

// From a coordinator to all of its agents.
struct Command {
  int serial = 0;
  Task task = Task::greet;
  std::vector<std::string> checks;
  Settings settings;
  std::vector<Team> teams;  // disjoint; each agent looks for its own
  std::string subject;
  std::string record;
  double seconds = 0;  // after which the agent answers with what it has; 0 for no limit
  bool live = false;   // pass on the lines that the worker writes to the descriptor of its listener
  bool last = false;   // end after answering
  Seed seed = 0;       // as in WorkOrder
};

// What became of the job's Prolog on an agent's node. After `refused`, none of the job's tasks can start there.
enum class PrologState : std::uint8_t { ran, refused, skipped };
SANITY_NAMES(PrologState, "ran", "refused", "skipped")

struct Reply {
  int serial = 0;
  Measurements measurements;
  std::string endpoint;
  double prolog_seconds = 0;
  std::string text;
  PrologState prolog = PrologState::ran;
  Aftermath aftermath;
  bool has_mpi = false;
};

enum class MessageKind : std::uint8_t {
  // From the user's side. Nothing that it says is believed.
  starting,  // with the restart count
  saw,       // with the gate's findings
  timed_out,
  broke,  // the gate could not be started
  // From root's side.
  print,
  gate,  // with the job, or the component of it
  run,
  halt,
  script,  // with what the script is to know: its earlier starts, the reason for this one, and its nodes
};
SANITY_NAMES(MessageKind, "starting", "saw", "timed-out", "broke", "print", "gate", "run", "halt", "script")

// Between root's side of the gate and the user's.
struct Message {
  MessageKind kind = MessageKind::run;
  int restart = 0;
  std::uint32_t job = 0;
  std::vector<std::string> lines;
  Findings findings;
  double seconds = 0;                // that the gate took, without any for which the job was suspended
  std::vector<std::string> refused;  // the nodes whose prologs failed
  std::vector<NodeMerit> merits;     // for a job with spares
  ScriptStart script;
};

SANITY_DECLARE_JSON(TaskFailure)
SANITY_DECLARE_JSON(Command)
SANITY_DECLARE_JSON(Reply)
SANITY_DECLARE_JSON(Message)

}  // namespace sanity::inline core
