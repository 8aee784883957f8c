#include <gmock/gmock.h>

#include "tools/notify/election.hpp"
#include "tools/notify/message.hpp"
#include "tools/notify/site_command.hpp"

namespace sanity::notify {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The nodes that this one's message names, if it is the one to send.
template <typename Rule, typename Evidence>
std::set<std::string> told_by(const std::string& node, Rule rule, const Evidence& evidence) {
  const Record record{.job = 7, .restart = 1, .node = node, .reason = node + ": gemm wrong"};
  Incident incident = incident_of(record);
  add_failure(incident, record);
  return rule(incident, record, evidence) ? incident.nodes : std::set<std::string>();
}

TEST(Election, TheFirstNodeOfEachWaveOfDrainsTellsOfIt) {
  const NodeStates states = {{"n1", {true, "sanity: gemm wrong (job 7)", 104}},
                             {"n2", {true, "sanity: gemm wrong (drill, job 7)", 100}},
                             {"n3", {true, "sanity: gemm hung (job 7)", 105}},
                             {"n4", {true, "sanity: gemm wrong (job 77)", 99}},
                             {"n5", {true, "fans (job 7)", 99}}};
  EXPECT_THAT(told_by("n1", is_first_drained, states), IsEmpty());
  EXPECT_THAT(told_by("n2", is_first_drained, states), ElementsAre("n1", "n2"));
  EXPECT_THAT(told_by("n3", is_first_drained, states), ElementsAre("n3"));
  EXPECT_THAT(told_by("n6", is_first_drained, states), ElementsAre("n6"));
}

TEST(Election, TheDrainsReasonsSayWhichWereDrills) {
  const NodeStates states = {{"n1", {true, "sanity: gemm wrong (job 7)", 100}},
                             {"n2", {true, "sanity: gemm wrong (drill, job 7)", 101}}};
  Incident incident;
  is_first_drained(incident, {.job = 7, .node = "n1"}, states);
  EXPECT_THAT(incident.drilled, ElementsAre("n2"));
  EXPECT_FALSE(incident.is_drill());
}

TEST(Election, WithNoDrainTheRestartLogsFirstNodeTells) {
  const RestartLog restart_log =
      parse_restart_log("[sanity#0 requeued n1: gemm wrong] [sanity#1 held n2: gemm wrong; n1: gemm wrong]");
  EXPECT_THAT(told_by("n1", is_first_in_restart_log, restart_log), IsEmpty());
  EXPECT_THAT(told_by("n2", is_first_in_restart_log, restart_log), ElementsAre("n1", "n2"));
  EXPECT_THAT(told_by("n1", is_first_in_restart_log, RestartLog()), ElementsAre("n1"));
}

TEST(Message, StaysShortForAThousandNodes) {
  Incident incident;
  for (int i = 0; i < 1000; ++i) {
    const std::string node = "n" + std::to_string(i);
    add_failure(incident, {.node = node, .reason = node + std::string(500, '<')});
  }
  EXPECT_THAT(title_of(incident), HasSubstr("and 992 more"));
  EXPECT_LT(format_message(incident, WebhookFormat::slack).size(), 3100);
}

TEST(Message, NamesTheJobsThatRanOnADeviceWithAWrongResult) {
  const Exposure exposure{
      .node = "n1", .label = "gpu2", .check = "gemm", .last_passed = 1, .jobs = {{6, "ann", 3}, {5, "bob", 2}}};
  Incident incident;
  add_failure(incident, {.node = "n1", .drained = {"n1"}, .exposures = {exposure}});
  EXPECT_THAT(format_message(incident, WebhookFormat::slack),
              HasSubstr("n1: 2 jobs ran on gpu2 since it last passed gemm: 6 of ann, 5 of bob"));
}

TEST(SiteCommand, IsKilledAtItsLimitThoughItReadsNothing) {
  EXPECT_EQ(
      run_site_command({"it", {"/bin/sleep", "600"}, {}, std::string(1 << 20, 'x'), std::chrono::milliseconds(50)})
          .logged,
      "it took too long, and was killed");
}

TEST(SiteCommand, LeavesItsStatusAndLastLineInTheLog) {
  EXPECT_EQ(run_site_command({"it", {"/bin/sh", "-c", "echo one; echo two >&2; exit 3"}}).logged,
            "it exited with status 3: two");
  EXPECT_THAT(run_site_command({"it", {"/no/such/program"}}).logged, HasSubstr("cannot run /no/such/program"));
}

}  // namespace
}  // namespace sanity::notify
