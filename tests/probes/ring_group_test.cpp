#include "probes/team/ring_group.hpp"

#include <gmock/gmock.h>

#include <thread>

#include "tests/probes/worker_process.hpp"

namespace sanity {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::Throws;

void on_every_rank(const LoopbackTeam& team, const std::function<void(Group&)>& body) {
  std::vector<std::jthread> members;
  members.reserve(team.listeners.size());
  for (int rank = 0; rank < std::ssize(team.listeners); ++rank) {
    members.emplace_back([&, rank] {
      const auto group = join_ring(team.member(rank), team.listeners[rank].fd());
      body(*group);
      group->leave();
    });
  }
}

TEST(RingGroup, GathersByRank) {
  on_every_rank(LoopbackTeam(4),
                [](Group& group) { EXPECT_THAT(gather(group, 7 * group.rank()), ElementsAre(0, 7, 14, 21)); });
}

TEST(RingGroup, SumsAnyLengthOverAnySize) {
  for (const int size : {1, 2, 3, 5}) {
    on_every_rank(LoopbackTeam(size), [&](Group& group) {
      // Fewer elements than ranks, uneven parts, and more than the sockets' buffers hold.
      for (const int length : {0, 1, 7, 3'000'001}) {
        std::vector<float> values(length);
        std::vector<float> expected(length);
        for (int index = 0; index < length; ++index) {
          values[index] = static_cast<float>((index % 1009) << group.rank());
          expected[index] = static_cast<float>((index % 1009) * ((1 << size) - 1));
        }
        group.allreduce(values);
        EXPECT_TRUE(values == expected) << length << " elements over " << size;
      }
    });
  }
}

TEST(RingGroup, CallersWithoutTheTokenHoldNobodyUp) {
  const LoopbackTeam team(2);
  const std::string& endpoint = team.rendezvous.endpoints[0];
  const Socket silent = connect_and_greet(endpoint, "");
  const Socket mistaken = connect_and_greet(endpoint, "open-barley 1\n");
  connect_and_greet(endpoint, "open-");
  on_every_rank(team, [](Group& group) { EXPECT_THAT(gather(group, group.rank()), ElementsAre(0, 1)); });
}

TEST(RingGroup, APeerThatHasLeftIsADeviceError) {
  const LoopbackTeam team(2);
  const std::jthread deserter([&] { join_ring(team.member(1), team.listeners[1].fd()); });
  const auto group = join_ring(team.member(0), team.listeners[0].fd());
  EXPECT_THAT([&] { gather(*group, 0); }, Throws<ProbeFailure>(Field(&ProbeFailure::outcome, Outcome::device_error)));
}

TEST(RingGroup, ABadRendezvousIsRefused) {
  const LoopbackTeam team(2);
  Team no_token = team.member(0);
  no_token.rendezvous.token.clear();
  Team no_port = team.member(0);
  no_port.rendezvous.endpoints[1] = "127.0.0.1";
  for (const Team& bad : {no_token, no_port, team.member(2), Team{.size = 2}}) {
    EXPECT_THROW(join_ring(bad, team.listeners[0].fd()), std::runtime_error);
  }
  EXPECT_THROW(join_ring(team.member(0), -1), std::runtime_error);
}

}  // namespace
}  // namespace sanity
