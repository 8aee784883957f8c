#include "core/catalogue/catalogue.hpp"

#include <gmock/gmock.h>

namespace sanity {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Catalogue, ChecksRunOnceEachAndInTheCataloguesOrder) {
  EXPECT_THAT(expand_checks({"All-Reduce", "gemm", "GEMM"}), ElementsAre("gemm", "allreduce"));
}

TEST(Catalogue, EveryPresetStandsForChecksThatExist) {
  for (const Preset& preset : presets()) {
    EXPECT_THAT(expand_checks({std::string(preset.name)}), testing::UnorderedElementsAreArray(preset.checks));
  }
}

TEST(Catalogue, TheDefaultPresetHasGemmAndAllreduce) {
  EXPECT_THAT(expand_checks({"default"}), testing::IsSupersetOf({"gemm", "allreduce"}));
}

TEST(Catalogue, EveryParameterBelongsToACheck) {
  std::vector<std::string_view> known;
  for (const Check& check : checks()) known.push_back(check.name);
  for (const Parameter& parameter : parameters()) {
    EXPECT_THAT(known, Contains(parameter.name.substr(0, parameter.name.find('.'))));
  }
}

TEST(Catalogue, EveryFigureOfADeviceHasAMargin) {
  for (const Check& check : checks()) {
    const bool among_pairs = check.scope == Scope::pairs || check.scope == Scope::owner;
    const SpeedRule& rule = check.figure.speed;
    EXPECT_TRUE(check.figure.key.empty() || among_pairs || rule.tolerance > 0 || rule.over_site) << check.name;
  }
}

TEST(Catalogue, ADrillIsFoundAsTypedAndListedOnce) {
  EXPECT_EQ(find_drill("Wrong_GEMM"), "wrong-gemm");
  EXPECT_EQ(std::ranges::count(drills(), "dead-rank"), 1);
  EXPECT_THROW(find_drill("slow-sdc"), InputError);
}

TEST(Catalogue, TheDescriptionLeavesNothingOut) {
  const std::string text = describe_catalogue();
  for (const Check& check : checks()) EXPECT_THAT(text, HasSubstr(std::string(check.name)));
  for (const Preset& preset : presets()) EXPECT_THAT(text, HasSubstr(std::string(preset.name)));
  for (const Parameter& parameter : parameters()) EXPECT_THAT(text, HasSubstr(std::string(parameter.name)));
}

}  // namespace
}  // namespace sanity
