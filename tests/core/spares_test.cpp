#include "core/policy/spares.hpp"

#include <random>

#include <gmock/gmock.h>

#include "core/config/hostlist.hpp"
#include "core/config/request.hpp"
#include "core/policy/script_environment.hpp"

namespace sanity {
namespace {

// Nodes n1 to nN, so many to a switch.
NodeChoice job_of(int nodes, std::size_t spares, int per_switch = 1000) {
  NodeChoice choice{.batch_host = "n1", .spares = spares};
  for (int i = 0; i < nodes; ++i) {
    choice.nodes.push_back({"n" + std::to_string(i + 1)});
    choice.topology[choice.nodes.back().node] = std::to_string(i / per_switch);
  }
  return choice;
}

std::string chosen(const NodeChoice& choice) {
  const auto kept = choose_nodes(choice);
  return kept ? compress_hostlist(*kept) : "none";
}

TEST(ChoosingNodes, TheFaultyGoFirstThenSuspectsThenTheSlowest) {
  NodeChoice choice = job_of(6, 1);
  choice.nodes[1].speed = 0.97;
  EXPECT_EQ(chosen(choice), "n[1,3-6]");
  choice.nodes[2].suspect = true;
  EXPECT_EQ(chosen(choice), "n[1-2,4-6]");
  choice.faulty = {"n4"};
  EXPECT_EQ(chosen(choice), "n[1-3,5-6]");
  choice.faulty = {"n4", "n5"};
  EXPECT_EQ(chosen(choice), "none");
}

TEST(ChoosingNodes, LeavingASwitchCountsForMoreThanALittleSpeed) {
  NodeChoice choice = job_of(10, 2, 4);
  choice.nodes[2].speed = 0.98;
  EXPECT_EQ(chosen(choice), "n[1-8]");
  choice.faulty = {"n6"};
  EXPECT_EQ(chosen(choice), "n[1-2,4-5,7-10]");
}

TEST(ChoosingNodes, ABadNodeTakesASegmentOfItsBlockWithIt) {
  NodeChoice choice = job_of(8, 2, 4);
  choice.segment = 2;
  choice.nodes[3].speed = 0.9;
  choice.nodes[6].speed = 0.99;
  choice.faulty = {"n5"};
  EXPECT_EQ(chosen(choice), "n[1-4,6,8]");
  choice.faulty = {"n2", "n5"};
  EXPECT_EQ(chosen(choice), "none");
}

TEST(ChoosingNodes, AnyChoiceHasTheSizeTheBatchHostWholeSegmentsAndNoFaultyNode) {
  std::mt19937 random(17);  // NOLINT(*-random-generator-seed,cert-*): the cases must repeat
  int made = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::size_t segment = 1 + random() % 3;
    const std::size_t segments = 2 + random() % 9;
    NodeChoice choice = job_of(static_cast<int>(segment * segments), segment * (random() % segments),
                               static_cast<int>(segment * (1 + random() % 4)));
    choice.segment = segment;
    for (NodeMerit& merit : choice.nodes) {
      merit = {merit.node, 1 - static_cast<double>(random() % 50) / 1000, random() % 6 == 0};
      if (random() % 8 == 0) choice.faulty.insert(merit.node);
    }
    const auto kept = choose_nodes(choice);
    if (segment == 1) {
      EXPECT_EQ(kept.has_value(), choice.faulty.size() <= choice.spares && !choice.faulty.contains("n1"));
    }
    if (!kept) continue;
    ++made;
    ASSERT_EQ(std::pair(kept->size(), kept->front()),
              std::pair(choice.nodes.size() - choice.spares, choice.batch_host));
    std::map<std::string, std::size_t> by_block;
    for (const std::string& node : *kept) {
      ASSERT_FALSE(choice.faulty.contains(node));
      ++by_block[choice.topology.at(node)];
    }
    for (const auto& [block, count] : by_block) ASSERT_EQ(count % segment, 0U);
  }
  EXPECT_GT(made, 500);
}

TEST(SparesAtSubmission, TasksAndSegmentsMustCountThem) {
  EXPECT_THROW(check_spares({.spares = 2}, {.least_nodes = 10, .tasks = 8}), InputError);
  EXPECT_THROW(check_spares({.spares = 2, .segment = 4}, {.least_nodes = 12}), InputError);
  const Request request{.spares = 4, .segment = 4};
  EXPECT_NO_THROW(check_spares(request, {.least_nodes = 12, .tasks = 96}));
  EXPECT_EQ(decode_request(encode_request(request)), request);
}

TEST(AShrunkJobsVariables, FollowTheNodesThatStayEvenWhereTheyDiffer) {
  const Environment given = {{"SLURM_JOB_NODELIST", "a[08-10],b"},
                             {"SLURM_NNODES", "4"},
                             {"SLURM_NTASKS", "22"},
                             {"SLURM_TASKS_PER_NODE", "8(x2),4,2"},
                             {"SLURM_JOB_CPUS_PER_NODE", "96(x3),48"},
                             {"SLURM_GPUS", "h100:22"}};
  const auto count = [](const std::string& type, const Names& nodes) {
    return type == "h100" ? 6 * std::ssize(nodes) : 0;
  };
  const Environment expected = {{"SLURM_JOB_NODELIST", "a[08,10],b"},
                                {"SLURM_NNODES", "3"},
                                {"SLURM_NTASKS", "14"},
                                {"SLURM_TASKS_PER_NODE", "8,4,2"},
                                {"SLURM_JOB_CPUS_PER_NODE", "96(x2),48"},
                                {"SLURM_GPUS", "h100:18"}};
  EXPECT_EQ(for_fewer_nodes(given, {"a08", "a10", "b"}, count), expected);
  EXPECT_THROW(for_fewer_nodes({{"SLURM_JOB_NODELIST", "a[1-3]"}, {"SLURM_TASKS_PER_NODE", "8"}}, {"a1"}, count),
               InputError);
}

}  // namespace
}  // namespace sanity
