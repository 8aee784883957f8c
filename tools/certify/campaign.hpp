// Runs the phases of a certification on its nodes, and adds what they measure to the evidence as it comes.
#pragma once

#include "core/model/record.hpp"
#include "engine/team/coordinator.hpp"
#include "tools/certify/progress_log.hpp"

namespace sanity::certify {

// The job holds its nodes for as long as this lives.
class Campaign {
 public:
  Campaign(Launch agents, const Config& config, const Settings& settings, Evidence& evidence, ProgressLog& progress);

  // Every phase that is not left out. Throws Interrupted, or std::runtime_error if no node is left.
  void conduct();
  // Has the record's node store it. Returns false if its agent has gone.
  bool have_kept(const Record& record);

 private:
  Names answering() const;
  Names reachable() const;
  void require_agents() const;
  engine::Replies ask(Command command, Measurements* into = nullptr);
  Measurements look(const std::vector<std::string>& checks);
  void burn_on(const Names& nodes, std::int64_t seconds, bool live, Measurements& into);
  Measurements in_teams(const std::vector<std::string>& checks, const std::vector<Names>& teams, Settings settings);
  // What a lost node has broken off is done again without it.
  template <typename Work>
  auto until_none_is_lost(Work work);
  Measurements together(const std::string& check, const Settings& settings);
  void burn();
  void find_bad_paths();
  void draw_pairs();
  void load_network();
  Names fit_for_combined_load() const;
  void combine_loads();

  const Thresholds& thresholds_;
  const Settings& settings_;
  Evidence& evidence_;
  ProgressLog& progress_;
  Measurements* arriving_ = nullptr;  // gets each reply at once, since a later one may never come
  std::set<std::string> cut_off_;
  engine::Coordinator coordinator_;
};

}  // namespace sanity::certify
