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

TEST(Catalogue, TheDescriptionLeavesNothingOut) {
  const std::string text = describe_catalogue();
  for (const Check& check : checks()) EXPECT_THAT(text, HasSubstr(std::string(check.name)));
  for (const Preset& preset : presets()) EXPECT_THAT(text, HasSubstr(std::string(preset.name)));
  for (const Parameter& parameter : parameters()) EXPECT_THAT(text, HasSubstr(std::string(parameter.name)));
}

}  // namespace
}  // namespace sanity
