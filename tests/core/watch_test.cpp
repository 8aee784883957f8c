#include <gmock/gmock.h>

#include <cstring>

#include "report/watch_text.hpp"
#include "tests/support/chance.hpp"
#include "tests/support/made_up_job.hpp"

namespace sanity {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Reach = MadeUpRank::Reach;

constexpr WatchSettings restarting{.mode = Watch::restart, .stall_seconds = 100};

// NOLINTNEXTLINE(misc-multiple-inheritance): so that each test reads as the job's story
struct WatchedJob : testing::Test, MadeUpJob {
  WatchedJob() : MadeUpJob(4, restarting) { train(3); }

  double seconds_until_ended(double most) {
    const double from = now;
    while (!ended_at && now < from + most) pass(rank_poll_seconds);
    return ended_at ? *ended_at - from : INFINITY;
  }
};

TEST_F(WatchedJob, AHealthyJobShowsItsPaceAndNothingElse) {
  train(10);
  const JobPace pace = watch.pace();
  EXPECT_EQ(std::tuple(pace.ranks, pace.unwatched_ranks, pace.hang), std::tuple(4, 0, HangKind::none));
  EXPECT_NEAR(pace.step_seconds, 0.1, 0.001);
  EXPECT_NEAR(pace.operations_per_second, 10, 0.1);
  EXPECT_THAT(news, IsEmpty());
}

TEST_F(WatchedJob, ARankThatHasNotEnqueuedIsHeldUpByItsHost) {
  collective({0, 1, 3}, started);
  EXPECT_EQ(named(), "host 2");
  EXPECT_THAT(report::watch_text(7, watch.status()),
              testing::IsSupersetOf({HasSubstr("rank 2 (n2, pid 100) has not reached the NCCL call"),
                                     HasSubstr("ranks 0, 1, 3 (n[0-1,3]) wait in AllReduce of 4096 bytes of float32"),
                                     HasSubstr("one of the others")}));
}

TEST_F(WatchedJob, ARankThatHasEnqueuedAndNotStartedIsHeldUpByItsGpu) {
  collective({0, 1, 3}, started);
  collective({2}, enqueued);
  EXPECT_EQ(named(), "gpu 2");
}

TEST_F(WatchedJob, AHostThatWaitsForItsGpuIsTheGpusDoing) {
  collective({0, 1, 3}, started);
  ranks[2].waits_for_gpu = true;
  EXPECT_EQ(named(), "gpu 2");
}

// NCCL reports the kernels of a CUDA graph as finished at once, if plain calls share their communicator.
TEST_F(WatchedJob, KernelEventsThatComeEarlyDoNotHideARankThatHasNotEnqueued) {
  collective({0, 1, 3}, finished);
  EXPECT_EQ(named(), "host 2");
}

TEST_F(WatchedJob, KernelEventsThatComeEarlyDoNotHideAGpuThatHasSentNothing) {
  collective({0, 1, 2, 3}, finished);
  for (int rank = 0; rank < 4; ++rank) ranks[rank].open_transfer(rank != 1);
  EXPECT_EQ(named(), "gpu 1");
}

TEST_F(WatchedJob, ARankThatHasHadNothingToSendIsNotBlamedForALateHostOrACutLink) {
  collective({0, 1, 2}, finished);
  for (int rank = 0; rank < 3; ++rank) ranks[rank].open_transfer(rank != 0);
  EXPECT_EQ(named(), "host 3");
  collective({3}, finished);
  ranks[3].open_transfer(true);
  ranks[2].has_link = false;
  EXPECT_EQ(named(), "network 2");
}

TEST_F(WatchedJob, AStoppedRankIsNamedEvenInsideTheOperation) {
  collective({0, 1, 2, 3}, started);
  ranks[1].state = ProcessState::stopped;
  EXPECT_EQ(named(), "stopped 1");
  EXPECT_GT(seconds_until_ended(200), 90);
}

TEST_F(WatchedJob, WaitsAreFollowedThroughOtherCommunicatorsAndTransfers) {
  // 0 waits for 1 in the world, 1 for 2 in their pair, and 2 for a Send of 3.
  in_pair(5, 1, 0, finished);
  in_pair(5, 2, 1, finished);
  collective({0}, started);
  in_pair(5, 1, 0, started);
  transfer(2, a_recv, 3, started);
  EXPECT_EQ(named(), "host 3");
  EXPECT_EQ(watch.status().waits.size(), 3);
}

TEST_F(WatchedJob, ARankThatGoesOnElsewhereIsNamedButTheJobHasNotStalled) {
  in_pair(5, 0, 0, started);
  in_pair(5, 1, 1, enqueued);
  pass(120, [&] {
    in_pair(6, 1, 0, finished);
    in_pair(6, 2, 1, finished);
  });
  EXPECT_EQ(watch.pace().culprits.at(0).rank, 1);
  EXPECT_TRUE(watch.status().culprits_move);
  EXPECT_FALSE(ended_at);
}

TEST_F(WatchedJob, RanksThatWaitForEachOtherAreADeadlockUnlessOnesHostIsElsewhere) {
  transfer(0, a_recv, 1, started);
  transfer(1, a_recv, 0, started);
  transfer(2, a_recv, 1, started);
  for (MadeUpRank& rank : ranks) rank.waits_for_gpu = true;
  EXPECT_EQ(named(), "deadlock 0 1");
  ranks[1].waits_for_gpu = false;
  pass(10);
  EXPECT_EQ(named(), "host 1");
  EXPECT_FALSE(ended_at);
}

TEST_F(WatchedJob, ASendThatIsHeldUpByItsGroupIsNotTheNetwork) {
  transfer(0, a_send, 1, started);
  transfer(1, a_recv, 0, started);
  transfer(1, a_recv, 2, started);
  EXPECT_EQ(named(), "host 2");
  EXPECT_GT(seconds_until_ended(200), 90);
}

TEST_F(WatchedJob, ACutLinkNamesItsNodeAndEndsTheTryOnceItHasHadTimeToComeBack) {
  collective({0, 1, 2, 3}, started);
  ranks[3].has_link = false;
  EXPECT_EQ(named(), "network 3");
  EXPECT_THAT(report::describe_hang(watch.status()), HasSubstr("data0 of n3 reaches no other node"));
  EXPECT_NEAR(seconds_until_ended(20) + 4, 10, 2);
}

TEST_F(WatchedJob, ALinkThatIsCutUnderASendIsFoundThoughTheSenderHasGoneOn) {
  for (const auto reach : {finished, started}) {
    transfer(3, a_send, 2, reach);
    transfer(2, a_recv, 3, started);
    collective({3}, started);
    ranks[3].has_link = false;
    collective({0, 1}, started);
    EXPECT_EQ(named(), "network 3");
    ranks[3].has_link = true;
    transfer(3, a_send, 2, finished);
    transfer(2, a_recv, 3, finished);
    train(3);
  }
}

TEST_F(WatchedJob, ALinkThatComesBackEndsNothing) {
  collective({0, 1, 2, 3}, started);
  ranks[3].has_link = false;
  pass(7);
  ranks[3].has_link = true;
  train(40);
  EXPECT_FALSE(ended_at);
  EXPECT_THAT(news, ElementsAre(WatchNews::pause, WatchNews::pause_ended));
}

TEST_F(WatchedJob, AnOperationThatAllHaveStartedGetsHalfAMinuteAndTheTimeForItsBytes) {
  collective({0, 1, 2, 3}, started, signature_of(NcclCall::all_reduce, float32, 25'000'000, 0));
  EXPECT_EQ(named(), "network");
  EXPECT_NEAR(seconds_until_ended(90) + 4, 30 + 20, 2);
}

TEST_F(WatchedJob, TheFirstRankToDieIsNamedAfterTheOthersHaveFollowed) {
  ranks[2].state = ProcessState::gone;
  collective({0, 1, 3}, started);
  pass(0.5);
  for (MadeUpRank& rank : ranks) rank.state = ProcessState::gone;
  EXPECT_EQ(named(), "dead-process 2");
  // Its launcher or its script may start it again.
  EXPECT_EQ(seconds_until_ended(200), INFINITY);
}

TEST_F(WatchedJob, ADeadRankThatOthersStillWaitForEndsTheTry) {
  ranks[2].state = ProcessState::gone;
  collective({0, 1, 3}, started);
  EXPECT_NEAR(seconds_until_ended(20), 10, 1);
  EXPECT_EQ(named(), "dead-process 2");
}

TEST_F(WatchedJob, ADeadRankThatTheRestCanDoWithoutEndsNothing) {
  in_pair(5, 0, 0, started);
  ranks[1].slot_of({5, QueueKind::collectives, 1}, 2);
  ranks[1].state = ProcessState::gone;
  pass(150, [&] {
    in_pair(6, 2, 0, finished);
    in_pair(6, 3, 1, finished);
  });
  EXPECT_EQ(watch.pace().culprits.at(0).rank, 1);
  EXPECT_FALSE(watch.status().may_end);
  EXPECT_FALSE(ended_at);
}

TEST_F(WatchedJob, ARankThatHasAbortedItsCommunicatorIsNotTheNetwork) {
  collective({0, 1, 2}, started);
  collective({3}, finished);
  ranks[3].memory->queues[0].closed = 1;
  EXPECT_EQ(named(), "host 3");
}

TEST_F(WatchedJob, AProcessThatWaitsForAnotherOfItsOwnGpusIsTheRoot) {
  for (const int place : {0, 1, 2})
    ranks[place / 2].add({5, QueueKind::collectives, place}, 4, an_all_reduce, started, now);
  ranks[1].add({5, QueueKind::collectives, 3}, 4, an_all_reduce, enqueued, now);
  EXPECT_EQ(named(), "gpu 1");
}

TEST_F(WatchedJob, ALinkThatTheJobHasDoneWithoutIsNotMissedInALongKernel) {
  ranks[3].has_link = false;
  train(75);
  collective({0, 2, 3}, started);
  collective({1}, enqueued);
  EXPECT_EQ(named(), "gpu 1");
  EXPECT_GT(seconds_until_ended(200), 90);
}

TEST_F(WatchedJob, ARankThatHasRunOutOfRoomIsUnwatched) {
  ranks[2].memory->queues_used = 5000;
  train(2);
  EXPECT_EQ(watch.pace().unwatched_ranks, 1);
}

TEST_F(WatchedJob, ClaimsOfManyDifferentWaitsAreNotEachWeighedAgainstAllRanks) {
  for (int place = 0; place < 100; ++place) {
    for (int done = 0; done <= place; ++done)
      ranks[0].add({5, QueueKind::collectives, place}, 100, an_all_reduce, done < place ? finished : started, now);
  }
  named();
  EXPECT_EQ(watch.status().more_waits, 0);
}

TEST_F(WatchedJob, RanksThatEndWithTheirWorkDoneAreNoFaultAndNoStall) {
  for (MadeUpRank& rank : ranks) rank.state = ProcessState::gone;
  EXPECT_EQ(named(), "none");
  EXPECT_EQ(seconds_until_ended(200), INFINITY);
  EXPECT_THAT(news, IsEmpty());
}

TEST_F(WatchedJob, RanksThatHaveClosedTheirCommunicatorsMayTakeTheirTime) {
  for (MadeUpRank& rank : ranks) rank.memory->queues[0].closed = 1;
  EXPECT_EQ(seconds_until_ended(200), INFINITY);
}

TEST_F(WatchedJob, ASilentNodeIsDeadOnlyIfItsHostDoesNotAnswer) {
  ranks[1].has_daemon = false;
  collective({0, 2, 3}, started);
  EXPECT_EQ(named(), "unwatched 1");
  ranks[1].has_link = false;
  pass(5);
  EXPECT_EQ(named(), "dead-node 1");
}

TEST_F(WatchedJob, IdleRanksDoNotStallAJobWhoseOtherRanksCannotBeSeen) {
  ranks[1].has_daemon = false;
  EXPECT_EQ(seconds_until_ended(200), INFINITY);
  EXPECT_EQ(watch.pace().unwatched_ranks, 1);
  EXPECT_THAT(news, testing::Contains(WatchNews::unwatched));
}

TEST_F(WatchedJob, AMismatchIsFoundWhileTheJobRunsOnAndIsTracedToItsFirstOperation) {
  const std::uint64_t index = ranks[0].memory->queues[0].enqueued + 1;
  collective({0, 1, 3}, finished);
  collective({2}, finished, a_broadcast);
  train(3);
  const JobStatus status = watch.status();
  EXPECT_EQ(status.mismatch.index, index);
  EXPECT_THAT(report::describe_hang(status),
              HasSubstr("rank 2 (n2, pid 100) called Broadcast of 4096 bytes with root 0, and rank 0 AllReduce"));
  EXPECT_THAT(news, ElementsAre(WatchNews::mismatch));
  EXPECT_TRUE(ended_at);
}

TEST_F(WatchedJob, AMismatchThatHangsIsNotTakenForTheNetwork) {
  collective({0, 2, 3}, started);
  collective({1}, started, signature_of(NcclCall::all_reduce, float32, 1025, 0));
  pass(3, [&] { EXPECT_NE(watch.pace().hang, HangKind::network); });
  EXPECT_EQ(named(), "mismatch 1");
}

TEST_F(WatchedJob, OfASendAndARecvThatDifferTheOneThatChangedIsNamedAndTheTryGoesOn) {
  transfer(0, a_send, 1, finished);
  transfer(1, a_recv, 0, finished);
  transfer(0, a_send, 1, finished);
  transfer(1, signature_of(NcclCall::recv, float32, 512, 0), 0, finished);
  train(20);
  EXPECT_EQ(watch.pace().hang, HangKind::mismatch);
  EXPECT_THAT(watch.pace().culprits, ElementsAre(testing::Field(&RankPlace::rank, 1)));
  EXPECT_FALSE(ended_at);
  collective({0, 1, 2}, started);
  EXPECT_EQ(named(), "host 3");
}

TEST_F(WatchedJob, CommunicatorsThatShareAHashAreNoMismatch) {
  for (int rank = 0; rank < 4; ++rank) {
    ranks[rank].slots.erase({world, QueueKind::collectives, rank});
    ranks[rank].slots[{}] = 0;
  }
  pass(4, [&] { collective({0, 1, 2, 3}, finished, a_broadcast); });
  EXPECT_EQ(watch.pace().hang, HangKind::none);
}

TEST_F(WatchedJob, ABarePauseEndsTheTryAtTheOwnersLimitAndNoSooner) {
  collective({0, 1, 3}, started);
  EXPECT_NEAR(seconds_until_ended(200), 100, 1);
}

TEST_F(WatchedJob, CheckpointsAreNewsOnceAndCostNoStacksAfterThat) {
  const auto checkpoint = [&](double seconds) {
    collective({1, 2, 3}, started);
    pass(seconds);
    train(3);
  };
  checkpoint(8);
  EXPECT_THAT(news, IsEmpty());
  checkpoint(20);
  checkpoint(24);
  EXPECT_THAT(news, ElementsAre(WatchNews::pause, WatchNews::pause_ended));
  EXPECT_EQ(stacks_taken, 2);
  checkpoint(50);
  EXPECT_EQ(watch.pace().stalls, 2);
  EXPECT_NEAR(watch.pace().stalled_seconds, 70, 2);
  EXPECT_FALSE(ended_at);
}

TEST_F(WatchedJob, ANetworkThatSlowsEveryRankIsToldOfOnlyIfThatLasts) {
  const auto train_with_kernels_of = [&](std::uint64_t ns, double seconds) {
    for (MadeUpRank& rank : ranks) rank.kernel_ns = ns;
    train(seconds);
  };
  train(10);
  train_with_kernels_of(50'000'000, 10);
  EXPECT_GT(watch.status().network_slowdown, 2);
  train_with_kernels_of(1000, 40);
  EXPECT_THAT(news, IsEmpty());
  train_with_kernels_of(50'000'000, 40);
  EXPECT_THAT(news, ElementsAre(WatchNews::slow_network));
}

TEST_F(WatchedJob, TimeInWhichTheJobIsSuspendedDoesNotCount) {
  collective({0, 1, 2, 3}, started);
  for (MadeUpRank& rank : ranks) rank.state = ProcessState::stopped;
  pass(150);
  for (MadeUpRank& rank : ranks) rank.state = ProcessState::running;
  pass(3);
  // The freezer leaves no sign on a process, and only Slurm can tell.
  for (int asked = 0; asked < 5; ++asked) {
    watch.excuse_pause(now);
    pass(30);
  }
  EXPECT_FALSE(ended_at);
}

TEST(WatchMode, ReportEndsNothingAndSaysThatTheJobHasStalled) {
  MadeUpJob job(2, {.stall_seconds = 30});
  job.train(3);
  job.collective({0}, Reach::started);
  job.pass(60);
  EXPECT_THAT(job.news, ElementsAre(WatchNews::pause, WatchNews::stalled));
  EXPECT_FALSE(job.ended_at);
}

TEST(WatchMode, AJobThatNeverBeginsIsShownAsIdleAndToldOfAtTheLimitButNotEnded) {
  MadeUpJob job(2, restarting);
  EXPECT_EQ(job.named(), "idle");
  job.pass(90);
  EXPECT_THAT(job.news, IsEmpty());
  job.pass(60);
  EXPECT_THAT(job.news, testing::Contains(WatchNews::stalled));
  EXPECT_FALSE(job.ended_at);
}

TEST(WatchMode, PausesAreLearnedEvenWhereNoStepIsFound) {
  PauseLog pauses(300);
  for (int count = 0; count < 20; ++count) {
    for (const double seconds : {15, 30, 0}) pauses.update(seconds, 0, false);
  }
  EXPECT_EQ(pauses.count(), 2);
}

TEST(WatchMode, ARankThatNeverReportsIsNotTakenForTheNetwork) {
  MadeUpJob job(3, restarting, 4);
  job.train(3);
  job.collective({0, 1, 2}, Reach::started);
  EXPECT_EQ(job.named(), "unwatched");
  job.pass(60);
  EXPECT_FALSE(job.ended_at);
}

TEST(WatchMode, WhereNcclDoesNotTellTheSizeAStuckOperationProvesNothing) {
  MadeUpJob job(3, restarting, 0);
  job.train(3);
  job.collective({0, 1, 2}, Reach::started);
  job.pass(60);
  EXPECT_FALSE(job.ended_at);
}

// The sanitizers see what this would break.
TEST(WatchInput, MemoryFullOfAnythingGivesBoundedReportsAndPrintableText) {
  Chance chance(19);
  const auto random = [&] { return chance.bits(); };
  MadeUpJob job(2, restarting);
  job.train(2);
  for (int round = 0; round < 12; ++round) {
    for (MadeUpRank& rank : job.ranks) {
      const auto value = [&] { return random() % 3 == 0 ? random() : random() % 5 - 1; };
      auto* bytes = reinterpret_cast<char*>(rank.memory.get());
      for (int word = 0; word < 64; ++word) {
        const std::uint64_t junk = value();
        const std::size_t base = word % 2 == 0 ? 0 : offsetof(RankMemory, operations);
        std::memcpy(bytes + base + 8 * (random() % 128), &junk, sizeof junk);
      }
      rank.state = static_cast<ProcessState>(random() % 5 / 2);
    }
    job.named();
    const Lines lines = report::watch_text(1, parse_json<JobStatus>(dump(job.watch.status())));
    EXPECT_LT(lines.size(), 40);
    EXPECT_THAT(lines, testing::Each(testing::MatchesRegex("[ -~]*")));
  }
}

TEST(WatchInput, AStreamIsCutIntoFramesAndForeignWordsAreQuoted) {
  const std::string stream = frame(FrameKind::reply, "{}") + frame(FrameKind::report, "");
  EXPECT_FALSE(first_frame(stream.substr(0, 9)));
  EXPECT_EQ(first_frame(stream).value_or(StreamFrame()).body, "{}");
  EXPECT_THAT([] { first_frame("sanity-checkd on n1: too many tasks are running."); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("too many tasks")));
  NodeReport report(1);
  report[0].queues.resize(3);
  const std::string body = encode_report(report);
  EXPECT_THROW(decode_report(body.substr(0, body.size() - 1), report), std::runtime_error);
}

}  // namespace
}  // namespace sanity
