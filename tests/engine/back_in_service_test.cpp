#include "engine/back_in_service.hpp"

#include "store/incidents.hpp"
#include "store/outbox.hpp"
#include "tests/engine/on_fake_cluster.hpp"

namespace sanity::engine {
namespace {

class ANodeBackInService : public OnFakeCluster {
 protected:
  ANodeBackInService() {
    config.shared_dir = folder.path() / "shared";
    store::file_incident(config.shared_dir, {.node = "n1", .time = now - 600});
  }

  std::optional<Record> seen_at(std::int64_t time) const { return record_of_plain_resume(config, "n1", time, 0s); }

  std::int64_t now = std::time(nullptr);
};

TEST_F(ANodeBackInService, EndsItsDrainOnceAndBeforeAnyNewOne) {
  const std::int64_t later = now + 600;
  store::file_incident(config.shared_dir, {.node = "n1", .time = later});
  const auto incidents = store::incidents_in(seen_at(later).value_or(Record()));
  ASSERT_EQ(incidents.size(), 1U);
  EXPECT_EQ(incidents[0].kind, store::IncidentKind::resumed);
  EXPECT_EQ(incidents[0].by, "scontrol");
  EXPECT_EQ(incidents[0].time, later - 1);
  EXPECT_FALSE(seen_at(later));

  store::file_incident(config.shared_dir, incidents[0]);
  EXPECT_TRUE(seen_at(later + 60));
}

TEST_F(ANodeBackInService, DoesNotEndADrainThatWasMadeAfterItWasSeen) {
  EXPECT_FALSE(seen_at(now - 300));
}

TEST_F(ANodeBackInService, EndsItsDrainOnlyOnceSlurmAgrees) {
  EXPECT_FALSE(record_of_plain_resume(config, "n1", now + 600, 0s, [] { return false; }));
  EXPECT_TRUE(record_of_plain_resume(config, "n1", now + 600, 0s, [] { return true; }));
}

TEST_F(ANodeBackInService, AddsNothingToAResumeOfOurOwnThatIsStillOnItsWay) {
  store::file_incident(store::Outbox(config).folder(), {store::IncidentKind::resumed, "n1", now});
  EXPECT_FALSE(seen_at(now + 600));
}

}  // namespace
}  // namespace sanity::engine
