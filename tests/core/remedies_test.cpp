#include "core/policy/remedies.hpp"

#include <gmock/gmock.h>

#include "core/config/config.hpp"
#include "tests/support/refusal.hpp"
#include "tests/support/scratch.hpp"

namespace sanity {
namespace {

Config site_with_remedies(const std::string& keys, const std::string& shared_dir = "/shared") {
  const Scratch folder;
  return load_config(folder.write("site.conf", "shared_dir = \"" + shared_dir + "\"; remedies = { " + keys + " };"));
}

TEST(RemedySettings, AreOffUntilTheSiteOptsIn) {
  EXPECT_FALSE(site_with_remedies("max_per_node = 5;", "").remedies.any());
  const RemedySettings settings = site_with_remedies(R"(gpu_reset = true; reset_command = "/opt/reset --all";
    stop_services = " nvidia-dcgm, exporter@1.service"; max_at_once = 3; max_per_node = 1; window = "2d";)")
                                      .remedies;
  EXPECT_TRUE(settings.gpu_reset);
  EXPECT_FALSE(settings.reboot);
  EXPECT_THAT(settings.reset_command, testing::ElementsAre("/opt/reset", "--all"));
  EXPECT_THAT(settings.stop_services, testing::ElementsAre("nvidia-dcgm", "exporter@1.service"));
  EXPECT_EQ(std::tuple(settings.max_at_once, settings.max_per_node, settings.window),
            std::tuple(3, 1, std::chrono::days(2)));
}

TEST(RemedySettings, ThatCouldNotBeKeptToAreRefused) {
  using testing::HasSubstr;
  EXPECT_THAT(refusal([] { site_with_remedies("reboot = true;", ""); }), HasSubstr("needs 'shared_dir'"));
  EXPECT_THAT(refusal([] { site_with_remedies("max_per_node = 0;"); }), HasSubstr("max_per_node"));
  EXPECT_THAT(refusal([] { site_with_remedies(R"(stop_services = "*";)"); }), HasSubstr("systemd unit"));
  EXPECT_THAT(refusal([] { site_with_remedies(R"(stop_services = "--all";)"); }), HasSubstr("systemd unit"));
}

TEST(RemedyLimits, CountANodesOwnWithinTheWindowAndOthersWhileUnderWay) {
  const RemedySettings settings{.max_at_once = 1, .max_per_node = 1};
  constexpr std::int64_t now = 1'800'000'000;
  const auto has_room = [&](const RemedyAttempt& earlier) {
    return remedy_limit_reached(settings, {earlier}, "n1", now).empty();
  };
  EXPECT_FALSE(has_room({.time = now - settings.window.count(), .node = "n1", .over = true}));
  EXPECT_TRUE(has_room({.time = now - settings.window.count() - 1, .node = "n1", .over = true}));
  EXPECT_FALSE(has_room({.time = 2 * now, .node = "n1", .over = true}));
  EXPECT_FALSE(has_room({.time = now - 60, .node = "n2"}));
  EXPECT_TRUE(has_room({.time = now - 60, .node = "n2", .over = true}));
  EXPECT_TRUE(has_room({.time = now - settings.timeout.count() - 1, .node = "n2"}));
}

}  // namespace
}  // namespace sanity
