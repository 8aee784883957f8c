// The one task on each node of a coordinator's step. It supervises the workers for the commands on its standard input,
// and ends when that does.
#pragma once

#include "core/model/record.hpp"
#include "core/protocol/messages.hpp"

#include <functional>

namespace sanity::engine {

struct AgentOptions {
  Config config;
  std::string node;
  Stage stage = Stage::run;
  std::optional<Record> prolog;                                       // of the job under test, on this node
  std::function<Selection()> selection = [] { return Selection(); };  // it may throw
  std::function<std::string(const std::string& subject)> describe = [](const auto&) { return ""; };
  // Applied before a measurement is sent. Its symptoms say all that the gate needs, in far fewer bytes.
  std::function<void(Measurement&)> shorten = [](Measurement& measurement) { measurement.readings.clear(); };
  std::function<void()> tick = [] {};  // called several times a second; it may throw
  PrologState prolog_state = PrologState::ran;
  std::uint32_t job = 0;
  int restart = 0;
};

void run_agent(const AgentOptions& options);
// That of the gate, of root's confirmation or postmortem, or of a retest.
void run_agent(Stage stage, std::uint32_t job, int restart);

// Root's launch is no step of a job, so Slurm gives it no GPU and one CPU. Returns why it stays so, if it does.
std::string take_whole_node();

}  // namespace sanity::engine
