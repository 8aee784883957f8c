#include <gtest/gtest.h>

#include <bit>
#include <chrono>
#include <cstddef>

#include "tests/watch/counts.hpp"
#include "tests/watch/loaded_library.hpp"

namespace sanity::watch {
namespace {

// As NCCL's own headers have them on a 64-bit machine.
static_assert(offsetof(EventV5, parent) == 8 && offsetof(EventV5, rank) == 16);
static_assert(offsetof(EventV5, collective.count) == 56 && offsetof(EventV5, collective.channels) == 80);
static_assert(offsetof(EventV4, point_to_point.peer) == 56 && offsetof(EventV4, channel.started_ns) == 32);
static_assert(offsetof(EventV3, collective.communicator) == 32 && offsetof(EventV3, collective.details.type) == 88);
static_assert(offsetof(EventV3, point_to_point.details.peer) == 72);

class NcclInterface : public testing::TestWithParam<int> {
 protected:
  void TearDown() override { EXPECT_EQ(nccl.failures, 0); }

  Counts counts(int queue = 0) { return counts_of(nccl.memory().queues.at(queue)); }

  LoadedLibrary nccl{GetParam()};
  void* world = nccl.init();
  const RankMemory& memory = nccl.memory();
};

INSTANTIATE_TEST_SUITE_P(Version, NcclInterface, testing::Values(3, 4, 5), testing::PrintToStringParamName());

std::uint64_t monotonic_ns() {
  return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

TEST_P(NcclInterface, AsksForOperationsAndChannelsAndGivesAGroupTheHandleThatItsOperationsNeed) {
  EXPECT_EQ(nccl.mask, 2 | 4 | 8 | (nccl.version > 3 ? 16 : 0) | 64);
  EXPECT_EQ(memory.format, rank_memory_format);
  EXPECT_NE(nccl.event(world, group_event), nullptr);
  EXPECT_EQ(nccl.event(world, 8), nullptr);
  EXPECT_EQ(memory.events, 0);
}

TEST_P(NcclInterface, TransfersShowWhenTheGpuHandedOverDataAndWhetherTheNetworkIsDone) {
  const SharedOperation& entry = memory.operations[1];
  void* operation = nccl.collective(world);
  void* send = nccl.begin_transfer(operation, true);
  void* recv = nccl.begin_transfer(operation, false);
  // With PXN, this thread also sends for another process, whose handles look like ours.
  nccl.begin_transfer(operation, true, getpid() + 512);
  nccl.hand_over_data(recv);
  EXPECT_EQ(std::tuple(entry.open_transfers.load(), entry.sends.load(), entry.sent_ns.load()), std::tuple(2, 1, 0));

  nccl.hand_over_data(send);
  const std::uint64_t events = memory.events;
  nccl.hand_over_data(send);
  EXPECT_EQ(memory.events, events);
  nccl.stop(send);
  nccl.stop(recv);
  EXPECT_EQ(entry.open_transfers, 0);
  EXPECT_GE(entry.sent_ns, entry.enqueued_ns);
  EXPECT_GE(entry.transferred_ns, entry.sent_ns);
}

TEST_P(NcclInterface, ACallThatHasNoOtherEventIsProgress) {
  if (GetParam() < 5) GTEST_SKIP() << "NCCL tells of calls from version 5 on";
  nccl.event(world, collective_call_event);
  EXPECT_EQ(memory.events, 1);
}

TEST_P(NcclInterface, AMemberIsKnownAsSoonAsNcclTellsOfIt) {
  const SharedQueue& queue = memory.queues[0];
  EXPECT_EQ(queue.ready, GetParam() > 3);
  nccl.collective(world);

  EXPECT_EQ(memory.queues_used, 1);
  EXPECT_EQ(queue.ready, 1);
  EXPECT_EQ(queue.communicator, 0xabc);
  EXPECT_EQ(queue.rank, 1);
  EXPECT_EQ(queue.size, GetParam() > 3 ? 4 : 0);
  EXPECT_EQ(queue.peer, -1);
}

TEST_P(NcclInterface, AnOperationIsEnqueuedThenStartsWithItsFirstChannelAndFinishesWithItsLast) {
  const SharedOperation& entry = memory.operations[1];
  const std::uint64_t before = monotonic_ns();
  void* operation =
      nccl.collective(world, {.call = "Reduce", .count = 8, .root = 3, .type = "ncclInt32", .channels = 2});
  EXPECT_EQ(counts(), (Counts{1, 0, 0}));
  EXPECT_EQ(entry.signature, signature_of(NcclCall::reduce, 3, 8, 3));
  EXPECT_EQ(entry.digest, next_digest(0, entry.signature));
  EXPECT_EQ(entry.digest, memory.queues[0].digest);
  EXPECT_TRUE(entry.number == 1 && entry.index == 1 && entry.queue == 0 && entry.started_ns == 0);

  void* first = nccl.start_channel(operation, 5, 110);
  void* second = nccl.start_channel(operation, 63, 100);
  nccl.stop_channel(first, 300);
  EXPECT_EQ(counts(), (Counts{1, 1, 0}));
  EXPECT_EQ(entry.finished_ns, 0);

  nccl.stop_channel(second, 200);
  EXPECT_EQ(counts(), (Counts{1, 1, 1}));
  EXPECT_TRUE(before <= entry.enqueued_ns && entry.enqueued_ns <= monotonic_ns());
  if (GetParam() == 3) {
    EXPECT_TRUE(entry.enqueued_ns <= entry.started_ns && entry.started_ns <= entry.finished_ns);
    EXPECT_LE(entry.finished_ns, monotonic_ns());
  } else {
    EXPECT_EQ(entry.started_ns, 100);
    EXPECT_EQ(entry.finished_ns, 300);
  }
}

TEST_P(NcclInterface, AChannelThatHasNotStartedIsWaitedForOnlyWhereTheirNumberIsExact) {
  nccl.run(nccl.collective(world, {.call = "AllGather", .channels = 2}));
  EXPECT_EQ(counts(), (Counts{1, 1, GetParam() == 3}));
}

TEST_P(NcclInterface, SendsAndRecvsCountForEachPeerButNotForTheRankItself) {
  nccl.run(nccl.point_to_point(world, "Send", 2));
  nccl.point_to_point(world, "Recv", 2);
  nccl.point_to_point(world, "Send", 0);
  nccl.start_channel(nccl.point_to_point(world, "Send", 2));
  for (const int peer : {1, -1, INT32_MAX}) EXPECT_EQ(nccl.point_to_point(world, "Send", peer), nullptr);

  EXPECT_EQ(memory.queues_used, 4);
  EXPECT_EQ(counts(0), (Counts{0, 0, 0}));
  EXPECT_EQ(counts(1), (Counts{2, 2, 1}));
  EXPECT_EQ(counts(2), (Counts{1, 0, 0}));
  const SharedQueue& recvs = memory.queues[2];
  EXPECT_EQ(static_cast<QueueKind>(recvs.kind.load()), QueueKind::recvs);
  EXPECT_TRUE(recvs.communicator == 0xabc && recvs.rank == 1 && recvs.peer == 2);
  EXPECT_EQ(memory.queues[3].peer, 0);
}

TEST_P(NcclInterface, NamesThatAreUnknownOrMissingCountAsOther) {
  nccl.collective(world, {.call = "AllReduce", .count = 7, .type = "Unknown"});
  nccl.collective(world, {.count = 7});

  EXPECT_EQ(memory.operations[1].signature, signature_of(NcclCall::all_reduce, 0, 7, 0));
  EXPECT_EQ(memory.operations[2].signature, signature_of(NcclCall::other, 0, 7, 0));
  EXPECT_EQ(nccl.point_to_point(world, nullptr, 2), nullptr);
}

TEST_P(NcclInterface, FinalizeClosesTheQueuesOfOneRankOfSeveral) {
  void* running = nccl.point_to_point(world, "Send", 3);
  void* neighbour = nccl.init(0xabc, 2);
  nccl.point_to_point(neighbour, "Send", 3);
  nccl.finalize(world);
  nccl.run(running);

  EXPECT_EQ(nccl.point_to_point(world, "Recv", 3), nullptr);
  ASSERT_EQ(memory.queues_used, 4);
  for (int queue = 0; queue < 4; ++queue) {
    EXPECT_EQ(memory.queues.at(queue).rank, queue < 2 ? 1 : 2);
    EXPECT_EQ(memory.queues.at(queue).closed, queue < 2);
  }
  EXPECT_EQ(counts(1), (Counts{1, 1, 1}));
}

TEST_P(NcclInterface, TheMemoryOutlivesTheLastCommunicator) {
  nccl.collective(world);
  nccl.finalize(world);
  nccl.unload_and_load();
  nccl.collective(nccl.init(0xdef));

  EXPECT_EQ(descriptors_named(nccl.watch).size(), 1);
  EXPECT_EQ(memory.queues[1].communicator, 0xdef);
  EXPECT_EQ(memory.operations_used, 2);
}

TEST_P(NcclInterface, AHandleWhoseEntryWasReusedAdvancesItsQueueAndLeavesTheEntryAlone) {
  void* late = nccl.collective(world);
  for (std::size_t more = 0; more < memory.operations.size(); ++more) nccl.collective(world);
  nccl.run(late);

  EXPECT_EQ(counts(), (Counts{4097, 1, 1}));
  const SharedOperation& entry = memory.operations[1];
  EXPECT_TRUE(entry.number == 4097 && entry.started_ns == 0 && entry.finished_ns == 0);
}

TEST_P(NcclInterface, EventsStillCountWhenTheQueuesHaveRunOut) {
  for (int peer = 2; peer < 5000; ++peer) nccl.point_to_point(world, "Send", peer);
  EXPECT_EQ(memory.queues_used, 4097);
  EXPECT_EQ(memory.operations_used, 4095);

  const std::uint64_t events = memory.events;
  nccl.run(nccl.point_to_point(world, "Recv", 2));
  nccl.run(nccl.collective(nccl.init(0xdef)));
  EXPECT_EQ(memory.events, events + 6);

  for (int peer = 2; peer < 4097; ++peer) nccl.run(nccl.point_to_point(world, "Send", peer));
  for (int queue = 1; queue < 4096; ++queue) ASSERT_EQ(counts(queue), (Counts{2, 2, 2})) << queue;
}

TEST_P(NcclInterface, HandlesThatAreNullForeignOrOfTheWrongKindChangeNothing) {
  void* operation = nccl.collective(world);
  void* from_another_process = std::bit_cast<void*>(std::bit_cast<std::uint64_t>(operation) ^ (1ULL << 52));
  void* not_yet_enqueued = std::bit_cast<void*>(std::bit_cast<std::uint64_t>(operation) + 1);
  for (void* handle :
       std::array<void*, 5>{nullptr, &nccl, nccl.event(world, group_event), from_another_process, not_yet_enqueued}) {
    EXPECT_EQ(nccl.collective(handle), nullptr);
    EXPECT_EQ(nccl.start_channel(handle), nullptr);
    nccl.stop_channel(handle);
    nccl.finalize(handle);
  }
  EXPECT_EQ(nccl.start_channel(world), nullptr);
  nccl.stop_channel(operation);
  nccl.finalize(operation);

  EXPECT_EQ(counts(), (Counts{1, 0, 0}));
  EXPECT_EQ(memory.events, 1);
  EXPECT_EQ(memory.queues[0].closed, 0);
}

TEST(NcclArguments, MayAllBeNull) {
  LoadedLibrary nccl;
  void* world = nccl.init();
  void* handle = world;
  const EventV5 event{.type = collective_event};

  EXPECT_EQ(nccl.v3->init(nullptr, nullptr), 0);
  EXPECT_EQ(nccl.v5->init(nullptr, 1, nullptr, nullptr, 0, 0, 0, nullptr), 0);
  EXPECT_EQ(nccl.v5->start_event(world, nullptr, &event), 0);
  EXPECT_EQ(nccl.v5->start_event(world, &handle, nullptr), 0);
  EXPECT_EQ(handle, nullptr);
  EXPECT_EQ(nccl.v5->record_state(nccl.start_channel(nccl.collective(world)), channel_stopped_state, nullptr), 0);
  EXPECT_EQ(counts_of(nccl.memory().queues[0]), (Counts{1, 1, 1}));
}

TEST(NcclHandles, StillFindTheirOperationWhenItsIndexHasOutgrownThem) {
  LoadedLibrary nccl;
  void* world = nccl.init();
  constexpr std::uint64_t many = (1 << 21) - 1;
  const EventV5 event{.type = collective_event};
  void* before = nullptr;
  for (std::uint64_t index = 0; index < many; ++index) nccl.v5->start_event(world, &before, &event);
  void* after = nccl.collective(world);

  nccl.run(before);
  EXPECT_EQ(counts_of(nccl.memory().queues[0]), (Counts{many + 1, many, many}));
  nccl.run(after);
  EXPECT_EQ(counts_of(nccl.memory().queues[0]), (Counts{many + 1, many + 1, many + 1}));
}

}  // namespace
}  // namespace sanity::watch
