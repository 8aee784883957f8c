// Simulates watched jobs through the real reader and the real judgement.
// Each rank writes the real shared memory, and each GPU and node has a clock of its own that drifts by 50 ppm. Only the
// spread between GPUs is measured. The rest is assumed: steps of 1 s, a jitter of 0.5%, a common pace that drifts by
// 3%, stalls of single ranks, and every 15 minutes a pause of log-normal length, with a median of 10 to 30 s.
// A straggler counts as named if that takes 30 steps at most, and no other rank is named with it.
// The figure for healthy jobs is nearly all from 8 ranks, and 10,100 of its jobs had `steps-between=30 seed=3`.
#include <map>

#include "base/exit_status.hpp"
#include "benchmarks/watch/campaigns.hpp"

namespace sanity::simulation {
namespace {

constexpr const char* usage =
    "usage: watch-simulation straggler|healthy|tails|judging|gathering [NAME=VALUE]...\n"
    "  the job:      model=ddp|ddp-network|tensor|fsdp|fsdp-network|pipeline ranks=8 step-ms=1000 logged-bytes=4\n"
    "  its noise:    spread=0.6 jitter=0.5 wander=0 (percent) seed=2\n"
    "  straggler:    trials=100 slower=5 from-start=0\n"
    "  healthy:      trials=100 minutes=60 steps-between=0 (two pauses; 0 skips none)\n"
    "  tails:        trials=100 minutes=60 slower=5";

// CLI11 would take longer to compile than all the rest.
void set_option(Campaign& campaign, const std::string& word) {
  const std::vector<std::string> parts = split(word, "=");
  if (parts.size() != 2) throw InputError(usage);
  const std::string& name = parts[0];
  const auto whole = [&](int least, int most) { return static_cast<int>(parse_integer(parts[1], least, most)); };
  JobShape& shape = campaign.shape;
  const std::map<std::string, double*> percents{
      {"spread", &shape.spread}, {"jitter", &shape.jitter}, {"wander", &shape.wander}, {"slower", &campaign.slower}};
  const std::map<std::string, int*> counts{{"ranks", &shape.ranks},
                                           {"logged-bytes", &shape.logged_bytes},
                                           {"trials", &campaign.trials},
                                           {"steps-between", &campaign.steps_between}};
  if (percents.contains(name)) {
    *percents.at(name) = std::stod(parts[1]) / 100;
  } else if (counts.contains(name)) {
    *counts.at(name) = whole(name == "steps-between" ? 0 : 1, 1 << 24);
  } else if (name == "model") {
    const std::vector<std::string_view> choices(model_names.begin(), model_names.end());
    shape.model = static_cast<Model>(choose("model", parts[1], choices));
  } else if (name == "step-ms") {
    shape.step_seconds = whole(1, 600'000) / 1000.0;
  } else if (name == "minutes") {
    campaign.hours = whole(1, 100'000) / 60.0;
  } else if (name == "seed") {
    campaign.seed = whole(0, 1 << 30);
  } else if (name == "from-start") {
    campaign.from_start = whole(0, 1) == 1;
  } else {
    throw InputError(usage);
  }
}

int run(std::span<char*> words) {
  const std::map<std::string, void (*)(const Campaign&)> commands{{"straggler", run_straggler_trials},
                                                                  {"healthy", run_healthy_jobs},
                                                                  {"tails", run_tails},
                                                                  {"judging", run_judging},
                                                                  {"gathering", run_gathering}};
  if (words.empty() || !commands.contains(words[0])) throw InputError(usage);
  Campaign campaign;
  for (const char* word : words.subspan(1)) set_option(campaign, word);
  if (campaign.shape.ranks % 8 != 0) throw InputError("the ranks must be a multiple of 8");
  commands.at(words[0])(campaign);
  return 0;
}

}  // namespace
}  // namespace sanity::simulation

int main(int count, char** values) {
  return sanity::run_as_command([&] { return sanity::simulation::run({values + 1, values + count}); });
}
