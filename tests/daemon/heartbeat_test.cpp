#include "daemon/heartbeat.hpp"

#include <gmock/gmock.h>

#include "daemon/look_timer.hpp"

namespace sanity::daemon {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// As n1 sees a job of four nodes.
class Ring : public testing::Test {
 protected:
  Ring() {
    heartbeat.set_jobs({{7, {"n1", "n2", "n3", "n4"}}});
    for (const char* node : {"n2", "n3", "n4"}) answers[node] = {"first boot", {7}};
  }

  std::vector<Alarm> run_for(std::chrono::seconds length) {
    std::vector<Alarm> alarms;
    for (const auto end = now + length; now < end; now += ping_interval) {
      const Round round = heartbeat.next_round(now);
      pinged = round.to_ping;
      alarms.insert(alarms.end(), round.alarms.begin(), round.alarms.end());
      for (const std::string& node : pinged) {
        if (answers.contains(node)) heartbeat.hear(node, decode_pong(encode(answers[node])), now);
      }
    }
    return alarms;
  }

  Heartbeat heartbeat{"n1"};
  Clock::duration now{};
  std::map<std::string, Pong> answers;
  std::set<std::string> pinged;
};

TEST_F(Ring, EachNodePingsOnlyTheNext) {
  EXPECT_THAT(run_for(1h), IsEmpty());
  EXPECT_THAT(pinged, ElementsAre("n2"));
  heartbeat.set_jobs({{7, {"n3", "n1"}}});
  run_for(1s);
  EXPECT_THAT(pinged, ElementsAre("n3"));
  heartbeat.set_jobs({});
  run_for(1s);
  EXPECT_THAT(pinged, IsEmpty());
}

TEST_F(Ring, ASilenceIsNoticedInSecondsAndThenAskedAboutLessAndLess) {
  run_for(5s);
  answers.erase("n2");
  EXPECT_THAT(run_for(ping_interval), IsEmpty());
  EXPECT_THAT(run_for(ping_interval), ElementsAre(Alarm{7, "n2"}));
  EXPECT_LE(run_for(1h).size(), 33U);
  EXPECT_THAT(pinged, ElementsAre("n2", "n3"));
}

TEST_F(Ring, ClosesOverASpareThatWasGivenBack) {
  answers["n2"].jobs = {};
  run_for(5s);
  answers.erase("n3");
  EXPECT_THAT(run_for(5s), ElementsAre(Alarm{7, "n3"}));
}

TEST_F(Ring, OnlyANodeThatHasNotRebootedAnswersAgain) {
  for (const bool reboots : {false, true}) {
    run_for(5s);
    answers.erase("n2");
    run_for(10s);
    answers["n2"] = {reboots ? "second boot" : "first boot", {7}};
    std::vector<Alarm> expected;
    if (!reboots) expected.push_back({7, "n2", true});
    EXPECT_EQ(run_for(5s), expected);
  }
}

class Looks : public testing::Test {
 protected:
  int count_in(Clock::duration length, News news, Clock::duration cpu_time = 0s, bool is_done = true) {
    int looks = 0;
    for (const auto end = now + length; now < end; now += 250ms) {
      timer.hear(news);
      if (!timer.begins(now, has_jobs)) continue;
      ++looks;
      timer.ends(now, cpu_time, is_done);
    }
    return looks;
  }

  LookTimer timer{0.001};
  Clock::time_point now{24h};
  bool has_jobs = true;
};

TEST_F(Looks, ThatCostMoreComeLessOftenAndNoneComesWithoutAJob) {
  EXPECT_NEAR(count_in(1h, News::none, 100ms), 36, 1);
  EXPECT_NEAR(count_in(1h, News::none, 400ms), 9, 1);
  has_jobs = false;
  EXPECT_EQ(count_in(1h, News::none), 0);
}

TEST_F(Looks, AStormOfMinorNewsIsBoundedAndDelaysNoGraveNews) {
  has_jobs = false;
  EXPECT_LE(count_in(1h, News::minor), 63);
  EXPECT_EQ(count_in(250ms, News::grave), 1);
  EXPECT_LE(count_in(1h, News::grave), 370);
}

TEST_F(Looks, OneThatCouldNotTellSlurmIsRepeated) {
  has_jobs = false;
  EXPECT_EQ(count_in(250ms, News::grave, 0s, false), 1);
  EXPECT_EQ(count_in(1min, News::none), 1);
}

}  // namespace
}  // namespace sanity::daemon
