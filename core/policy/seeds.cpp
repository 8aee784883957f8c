#include "core/policy/seeds.hpp"

#include <array>
#include <random>

#include "core/catalogue/catalogue.hpp"

namespace sanity::inline core {

Seed seed_of_try(std::uint32_t job, int restart) {
  // The standard fixes this mixing, so nodes with different builds agree.
  std::seed_seq mixer{job, static_cast<std::uint32_t>(restart)};
  std::array<std::uint32_t, 1> mixed{};
  mixer.generate(mixed.begin(), mixed.end());
  return mixed[0] % (largest_seed + 1);
}

bool has_valid_seed(const Finding& finding) {
  const Check* check = look_up_check(finding.check);
  return check != nullptr && check->seeded && finding.seed && *finding.seed >= 0 && *finding.seed <= largest_seed;
}

Settings seeds_to_repeat(const Findings& findings) {
  Settings seeds;
  for (const Finding& finding : findings) {
    if (finding.reason == Reason::wrong_result && has_valid_seed(finding))
      seeds.emplace(seed_setting(finding.check), finding.seed.value_or(0));
  }
  return seeds;
}

}  // namespace sanity::inline core
