#include "tools/monitor/query/patterns.hpp"

#include <cmath>
#include <functional>
#include <random>
#include <set>

#include <gmock/gmock.h>

#include "tools/monitor/query/diagnosis.hpp"

namespace sanity::monitor {
namespace {

using enum Signal;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// Six hours of a job on eight GPUs at their power cap, with the spread and the swings of real ones.
class Patterns : public testing::Test {
 protected:
  Patterns() { make_healthy(); }

  double noise(double width) { return std::uniform_real_distribution(-width, width)(random_); }

  void make_healthy() {
    gpus.clear();
    for (int index = 0; index < 8; ++index) {
      Trace& gpu = gpus.emplace_back(Trace{"n1", std::to_string(index), "7", {0, 60, 360}});
      const double own_mhz = 1545 + noise(105);
      for (int minute = 0; minute < 360; ++minute) {
        const std::array<double, signal_count> point = {0.97 + noise(0.03),
                                                        0.85 + noise(0.05),
                                                        0.6 + noise(0.1),
                                                        78 + noise(4),
                                                        own_mhz + noise(60),
                                                        0,
                                                        0.98 + noise(0.02),
                                                        std::min(0.88, 0.3 + minute * 0.03),
                                                        2e10 + noise(1e10),
                                                        0.3 + noise(0.1),
                                                        1};
        for (std::size_t signal = 0; signal < signal_count; ++signal)
          gpu.signals.at(signal).push_back(point.at(signal));
      }
    }
  }

  static void set(Trace& gpu, Signal signal, const std::function<double(int)>& value, int from = 0, int to = 360) {
    for (int minute = from; minute < to; ++minute) gpu[signal].at(minute) = value(minute);
  }

  void set_all(const std::map<Signal, double>& levels, int from = 0, int to = 360) {
    for (Trace& gpu : gpus) {
      for (const auto& level : levels) set(gpu, level.first, [&](int) { return level.second; }, from, to);
    }
  }

  std::set<std::string> found() {
    std::vector<Sign> signs = find_stragglers(gpus);
    for (const Trace& gpu : gpus) std::ranges::move(signs_in(gpu), std::back_inserter(signs));
    std::set<std::string> patterns;
    for (const Sign& sign : signs) {
      patterns.emplace(name_of(sign.pattern));
      words = "gpu" + sign.trace->gpu + ": " + sign.words;
    }
    return patterns;
  }

  Diagnosis told() const { return diagnose(gpus, watched, {}, gpus.front().grid); }

  // A healthy watch of the job.
  WatchedJob& watch() {
    WatchedJob& job = watched.emplace_back(WatchedJob{"7", "ada", gpus.front().grid});
    job.pace.fill(Values(360, 0));
    job[Pace::ranks] = Values(360, 8);
    job[Pace::operations_per_second] = Values(360, 40);
    return job;
  }

  static void stall(WatchedJob& job, int rank, HangKind kind, int from, int to) {
    Values& seconds = job.culprits.emplace_back(CulpritTrace{{rank, "n1"}, kind, Values(360, NAN)}).seconds;
    for (int minute = from; minute < to; ++minute) {
      seconds.at(minute) = 60 * (minute - from + 1);
      job[Pace::stalled].at(minute) = 1;
      job[Pace::operations_per_second].at(minute) = 0;
    }
  }

  static void straggle(WatchedJob& job, const std::string& node, StragglerCause cause, int from = 0, int to = 360) {
    Values values(360, NAN);
    std::fill(values.begin() + from, values.begin() + to, 0.2);
    job.stragglers.push_back({{3, node}, cause, values, values, values});
  }

  std::vector<Trace> gpus;
  std::vector<WatchedJob> watched;
  std::string words;

 private:
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): the tests must repeat
};

TEST_F(Patterns, PowerCapUnderLoadIsHealthy) {
  for (int job = 0; job < 10; ++job) {
    make_healthy();
    ASSERT_THAT(found(), IsEmpty()) << words;
  }
}

TEST_F(Patterns, HotWithFallingClocksIsThermalThrottling) {
  set_all({{mhz, 1600}});
  set_all({{thermal_slowdown, 1}, {celsius, 88}, {mhz, 1200}}, 300);
  EXPECT_THAT(found(), ElementsAre("thermal-throttling"));
  EXPECT_THAT(words, HasSubstr("for 60 min, at up to 88 C: the clock fell from 1600 to 1200 MHz"));
}

TEST_F(Patterns, ATemperatureThatWasNotReadIsNotTold) {
  set_all({{mhz, 1200}, {thermal_slowdown, 1}, {celsius, NAN}});
  EXPECT_THAT(found(), ElementsAre("thermal-throttling"));
  EXPECT_THAT(words, HasSubstr("for 6.0 h: the clock was held at 1200 MHz"));
}

TEST_F(Patterns, WithoutTheDriversReasonsHeatNeedsAFallingClock) {
  set_all({{thermal_slowdown, NAN}, {mhz, 1600}});
  set_all({{celsius, 88}}, 300);
  EXPECT_THAT(found(), IsEmpty());
  set_all({{mhz, 1200}}, 300);
  EXPECT_THAT(found(), ElementsAre("thermal-throttling"));
}

TEST_F(Patterns, ALeakIsToldWithTheTimeThatIsLeft) {
  set(gpus[2], memory, [](int minute) { return 0.54 + minute * 0.001; });
  EXPECT_THAT(found(), ElementsAre("memory-leak"));
  EXPECT_THAT(words, testing::ContainsRegex("gpu2: .* to 90% .* full (99|100|101) min later"));
}

TEST_F(Patterns, OneStepInMemoryIsNoLeak) {
  set_all({{memory, 0.5}}, 0, 200);
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Patterns, MemoryMustStayFullToBeNearOom) {
  set_all({{memory, 0.99}}, 100, 102);
  EXPECT_THAT(found(), IsEmpty());
  set_all({{memory, 0.99}}, 340);
  EXPECT_THAT(found(), ElementsAre("near-oom"));
}

TEST_F(Patterns, BusyCpusAndWaitingGpusAreAnInputBottleneck) {
  set_all({{cpu, 0.96}});
  EXPECT_THAT(found(), IsEmpty());
  set_all({{utilisation, 0.3}});
  EXPECT_THAT(found(), ElementsAre("input-bottleneck"));
  set_all({{cpu, 0.25}, {gpus_taken, 0.25}});
  EXPECT_THAT(found(), ElementsAre("input-bottleneck"));
}

TEST_F(Patterns, AJobMayLoadAndCompileBeforeItWorks) {
  set_all({{utilisation, 0}, {cpu, 0.95}}, 0, 20);
  set_all({{utilisation, 0}, {cpu, 0.02}}, 20, 40);
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Patterns, IdleGpusMatterOnlyInAJob) {
  set_all({{utilisation, 0}, {cpu, 0.01}, {mhz, 345}}, 330);
  EXPECT_THAT(found(), ElementsAre("idle-job"));
  for (Trace& gpu : gpus) gpu.job.clear();
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Patterns, FullUtilisationAtLowPowerIsBlockedUnlessDataMoves) {
  set_all({{utilisation, 1}, {power, 0.18}, {sm_activity, 0.12}, {tensor_activity, 0}}, 330);
  EXPECT_THAT(found(), IsEmpty());
  set_all({{traffic, 1e5}}, 330);
  EXPECT_THAT(found(), ElementsAre("blocked-job"));
}

TEST_F(Patterns, RegularDipsArePeriodicStalls) {
  for (int minute = 25; minute < 350; minute += 30) set_all({{utilisation, 0.05}}, minute, minute + 3);
  EXPECT_THAT(found(), ElementsAre("periodic-stalls"));
  EXPECT_THAT(words, HasSubstr("11 times, once every 30 min"));
}

TEST_F(Patterns, RandomDipsAreNot) {
  for (int job = 0; job < 20; ++job) {
    make_healthy();
    for (int minute = 0; minute < 360; ++minute) {
      if (noise(1) > 0.98 - job * 0.02) set_all({{utilisation, 0.1}}, minute, minute + 1);
    }
    ASSERT_THAT(found(), IsEmpty()) << words;
  }
}

TEST_F(Patterns, OneSlowClockLagsItsPeers) {
  set(gpus[5], mhz, [](int) { return 1110; }, 120);
  EXPECT_THAT(found(), ElementsAre("lagging-gpu"));
  EXPECT_THAT(words, HasSubstr("gpu5: Under load its clock was 1110 MHz"));
}

TEST_F(Patterns, TheGpuThatTheOthersWaitForLags) {
  set_all({{utilisation, 0.62}});
  set(gpus[1], utilisation, [](int) { return 0.99; });
  EXPECT_THAT(found(), ElementsAre("lagging-gpu"));
  EXPECT_THAT(words, HasSubstr("gpu1: "));
}

TEST_F(Patterns, GpusOfDifferentJobsAreNoPeers) {
  set(gpus[5], mhz, [](int) { return 1110; });
  gpus[5].job = "8";
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Patterns, GapsAndSinglePointsShowNothing) {
  for (Values& values : gpus[0].signals) values.assign(360, NAN);
  for (Values& values : gpus[1].signals) values.resize(1);
  gpus[1].grid.count = 1;
  EXPECT_THAT(found(), IsEmpty());
}

TEST_F(Patterns, WhatWasNotMeasuredDoesNotPassForHealthy) {
  set_all({{utilisation, NAN}}, 100, 104);
  EXPECT_THAT(told().json, HasSubstr(R"("caveats":[])"));

  set(gpus[3], utilisation, [](int) { return NAN; }, 340);
  EXPECT_THAT(told().text, HasSubstr("No utilisation was measured on n1 gpu3 for up to 20 min"));

  std::fill_n(gpus[4].signals.begin(), static_cast<int>(cpu), Values(360, NAN));
  EXPECT_EQ(told().gpus, 7);
  EXPECT_THAT(told().json, HasSubstr(R"("unmeasured":{"n1":["3","4"]})"));
}

TEST_F(Patterns, ARangeTooShortForThemSaysSo) {
  for (Trace& gpu : gpus) {
    gpu.grid.count = 3;
    for (Values& values : gpu.signals) values.resize(3);
  }
  EXPECT_THAT(told().text, HasSubstr("Most patterns need 5 min to show, and this is 3 min."));
}

TEST_F(Patterns, AStallThatIsOverCountsOnlyIfItLastedOrWasAMismatch) {
  WatchedJob& job = watch();
  stall(job, 0, HangKind::host, 100, 104);
  EXPECT_EQ(told().patterns, 0);

  stall(job, 1, HangKind::host, 50, 55);
  stall(job, 2, HangKind::mismatch, 200, 201);
  EXPECT_EQ(told().patterns, 2);
  EXPECT_THAT(told().text, HasSubstr("Stalled job: rank 1 on n1 (job 7)\n  The job stood still for 5 min"));
  EXPECT_THAT(told().text, HasSubstr("Mismatched operations: rank 2 on n1"));
}

TEST_F(Patterns, AMismatchThatStopsNothingIsNotCalledAStandstill) {
  WatchedJob& job = watch();
  job.culprits.push_back({{2, "n1"}, HangKind::mismatch, Values(360, 0)});
  EXPECT_THAT(told().text, HasSubstr("The job ran on, though the ranks' operations did not match."));
  EXPECT_THAT(told().json, HasSubstr(R"("over":false)"));
}

TEST_F(Patterns, AShortStallCountsIfItsTryEndedInIt) {
  WatchedJob& job = watch();
  stall(job, 4, HangKind::dead_process, 100, 101);
  for (Values& values : job.pace) values[101] = NAN;
  EXPECT_THAT(told().text, HasSubstr("Stalled job: rank 4 on n1"));
}

TEST_F(Patterns, ThePresentStallIsNamedRatherThanALongerOneBeforeIt) {
  WatchedJob& job = watch();
  stall(job, 0, HangKind::host, 100, 130);
  stall(job, 5, HangKind::host, 359, 360);
  stall(job, 6, HangKind::host, 359, 360);
  EXPECT_THAT(told().text, HasSubstr("Stalled job: rank 5 on n1, rank 6 on n1 (job 7)"));
}

TEST_F(Patterns, AJobThatTheWatchSeesAdvanceIsNotBlockedUnlessSomeRanksAreUnwatched) {
  set_all({{utilisation, 1}, {power, 0.18}, {sm_activity, 0.1}, {tensor_activity, 0}, {traffic, 0}}, 200);
  WatchedJob& job = watch();
  EXPECT_EQ(told().patterns, 0);

  job[Pace::unwatched_ranks] = Values(360, 4);
  EXPECT_THAT(told().text, HasSubstr("Blocked job"));
}

TEST_F(Patterns, ALaggingGpuStaysOnlyWhereTheWatchDoesNotBlameSomethingElse) {
  set(gpus[3], mhz, [](int) { return 1100; });
  WatchedJob& job = watch();
  EXPECT_THAT(told().text, HasSubstr("Lagging GPU"));

  straggle(job, "n1", StragglerCause::hardware);
  EXPECT_THAT(told().text, HasSubstr("Lagging GPU"));

  job.stragglers[0].cause = StragglerCause::job;
  EXPECT_THAT(told().text, Not(HasSubstr("Lagging GPU")));
}

TEST_F(Patterns, AStragglerHasTheCauseThatTheWatchGaveLast) {
  WatchedJob& job = watch();
  straggle(job, "n1", StragglerCause::hardware, 100, 200);
  straggle(job, "n1", StragglerCause::job, 200, 300);
  EXPECT_EQ(told().patterns, 1);
  EXPECT_THAT(told().text, HasSubstr("Straggler, by uneven work: rank 3 on n1"));
}

}  // namespace
}  // namespace sanity::monitor
