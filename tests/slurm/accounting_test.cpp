#include "slurm/accounting.hpp"

#include <algorithm>

#include <gtest/gtest.h>

namespace sanity::slurm {
namespace {

std::vector<AccountedTry> tries_printed_as(std::string text) {
  std::ranges::replace(text, '~', '\x1f');
  return parse_sacct(text);
}

TEST(Sacct, RowsGiveEachTryWhateverTheCommentHolds) {
  const auto tries = tries_printed_as(
      "3~3~REQUEUED~100~103~3~2~billing=2,gres/gpu:h100=16,gres/gpu=16,node=2~a|b\nc [sanity#0 requeued n2: x]~\n"
      "4_1~5~RUNNING~200~Unknown~7~1024~gres/gpu:a=1,gres/gpu:b=2,gres/gpumem=80G~the site's own~\n"
      "6~6~CANCELLED by 0~None~300~0~1~~~\n"
      "7+1~8~NODE_FAIL~400~500~100~1~cpu=1~[sanity#0 requeued n2: x]~\n");
  ASSERT_EQ(tries.size(), 3);
  EXPECT_EQ(std::tie(tries[0].how, tries[0].start, tries[0].end, tries[0].gpus),
            std::tuple(TryEnd::requeued, 100, 103, 16));
  EXPECT_EQ(tries[0].admin_comment, "a|b\nc [sanity#0 requeued n2: x]");
  EXPECT_EQ(std::tie(tries[1].job, tries[1].end, tries[1].nodes, tries[1].gpus), std::tuple(5U, 0, 1024, 3));
  EXPECT_EQ(tries[1].admin_comment + tries[2].admin_comment, "");
  EXPECT_EQ(tries[2].how, TryEnd::node_failed);
  EXPECT_TRUE(parse_sacct("").empty());
}

TEST(Sacctmgr, OnlyEventsOfNodesThatWereDownOrDrainedCount) {
  const NodeEvents events = parse_node_events(
      "n1|100|102|0|cold-start\nn1|300|Unknown|514|a|b\nsecond line\nn1|200|250|1|Not responding\n"
      "n2|100|900|4098|Powered down\nn3|100|200|1|by hand\n");
  ASSERT_EQ(events.size(), 2);
  ASSERT_EQ(events.at("n1").size(), 2);
  EXPECT_TRUE(events.at("n1")[0].died);
  EXPECT_EQ(std::tie(events.at("n1")[1].end, events.at("n1")[1].reason), std::tuple(0, "a|b"));
  EXPECT_FALSE(events.at("n3")[0].died);
}

TEST(Sinfo, GresGivesTheCountOfGpus) {
  EXPECT_EQ(gpus_in_gres(""), 0);
  EXPECT_EQ(gpus_in_gres("gpu:4"), 4);
  EXPECT_EQ(gpus_in_gres("gpu:h100:6(S:0,1),gpu:1g.10gb:2(S:1),shard:64,gpumem:80G"), 8);
}

}  // namespace
}  // namespace sanity::slurm
