#include "core/model/wording.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/protocol/json.hpp"

namespace sanity {
namespace {

Finding drained_as(const std::string& reason) {
  return parse_drain_reason(reason).value().worst;
}

TEST(DrainReason, WhatIsWrittenIsReadBack) {
  for (const Reason reason :
       {Reason::slow, Reason::wrong_result, Reason::hung, Reason::device_error, Reason::unhealthy, Reason::not_ready}) {
    for (std::size_t form = 0; form < 16; ++form) {
      const DrainReason written{.worst = {.check = "rails",
                                          .device = (form & 1) != 0 ? "mlx5_0:1" : "",
                                          .verdict = Verdict::fault,
                                          .reason = reason,
                                          .detail = std::string(form * 20, 'x') + " (on n2)",
                                          .drill = (form & 2) != 0 ? "dead-rank" : ""},
                                .others = 2,
                                .brief = (form & 4) != 0,
                                .certify = (form & 8) != 0,
                                .job = 4711};
      const std::string text = format_drain_reason(written);
      const DrainReason read = parse_drain_reason(text).value();
      EXPECT_EQ(std::tie(read.worst.check, read.worst.reason, read.brief, read.certify, read.job),
                std::tie(written.worst.check, reason, written.brief, written.certify, written.job))
          << text;
      EXPECT_EQ(read.worst.drill.empty(), written.worst.drill.empty()) << text;
    }
  }
}

TEST(DrainReason, ASlowNodeKeepsWhatItFellShortOf) {
  EXPECT_EQ(drained_as("sanity: gemm gpu3 slow 512 TFLOP/s, peers 716 (job 4711)").missed, ReferenceKind::peers);
  EXPECT_EQ(drained_as("sanity: gemm cpu slow 0.01 TFLOP/s, floor 0.02, +1 more (drill, job 3)").missed,
            ReferenceKind::floor);
  EXPECT_EQ(drained_as("sanity: burn gpu0 slow 500 TFLOP/s, baseline 600 (idle sweep)").missed,
            ReferenceKind::baseline);
  EXPECT_EQ(drained_as("sanity: gemm slow; see sanity-check report (job 9)").reason, Reason::slow);
}

TEST(DrainReason, OtherWordsAreNotTakenForOurs) {
  EXPECT_EQ(drained_as("sanity: gpu gpu1 thermal slowdown in hardware, sustained (job 1)").reason, Reason::unhealthy);
  EXPECT_EQ(drained_as("sanity: burn gpu1 hardware slowdown for 40% of the burn (job 1)").reason, Reason::unhealthy);
  EXPECT_EQ(drained_as("sanity: host slow exited with 1: wrong result: 3 (job 1)").reason, Reason::unhealthy);
  EXPECT_EQ(drained_as("sanity: by hand").check, "");
  EXPECT_FALSE(parse_drain_reason("ticket 7: sanity: gemm gpu0 hung"));
}

TEST(DrainReason, ATicketBeforeOrAfterItChangesNothing) {
  const std::string own = "sanity: gemm gpu0 wrong result: bit 3, seed 5 (certify, job 7)";
  for (const std::string ticket : {"INC0042", "[OPS-7]", "Ticket #12", "(case 9)", "https://rt.example/12"}) {
    for (const char* form : {"{0} {1}", "{0}: {1}", "{1} {0}", "{1}; {0}"}) {
      const std::string text = fmt::format(fmt::runtime(form), ticket, own);
      const DrainReason read = parse_drain_reason(text).value_or(DrainReason());
      EXPECT_EQ(std::tuple(read.text, read.added, read.job, read.certify, read.worst.seed),
                std::tuple(own, ticket, 7U, true, std::optional<Seed>(5)))
          << text;
      const DrainReason marked = parse_drain_reason(with_wrong_result_since(text)).value_or(DrainReason());
      EXPECT_EQ(std::tuple(read.wrong_since, marked.wrong_since, marked.added), std::tuple(false, true, ticket));
    }
  }
  EXPECT_TRUE(parse_drain_reason("sanity: host stopped answering (job 1) INC42").value().silent);
  EXPECT_TRUE(parse_drain_reason("sanity: gemm fault; see sanity-check report (idle sweep) INC42").value().brief);
  EXPECT_TRUE(parse_drain_reason(format_drain_reason({.worst = {.check = "burn"}, .certify = true})).value().certify);
  EXPECT_EQ(drained_as("sanity: ").check, "");
}

TEST(DrainReason, OneThatQuotesOursStaysItsWriters) {
  for (const std::string before : {"new fans, was ", "keep out until 5 pm: ", "PSU 2 ", "NHC: ", "in", "INC4", " "})
    EXPECT_FALSE(parse_drain_reason(before + "sanity: gemm gpu0 hung (job 7)")) << before;
}

TEST(DrainReason, ASilenceIsToldFromAFailedHostCheck) {
  const auto is_silence = [](const char* reason) { return parse_drain_reason(reason).value().silent; };
  EXPECT_TRUE(is_silence("sanity: host stopped answering (job 1)"));
  EXPECT_FALSE(is_silence("sanity: host stopped answering, +1 more (job 1)"));
  EXPECT_FALSE(is_silence("sanity: host lustre exited with 1: stopped answering (job 1)"));
  EXPECT_FALSE(is_silence("sanity: host fault; see sanity-check report (job 1)"));
  EXPECT_FALSE(is_silence("sanity: gpu stopped answering (job 1)"));
}

TEST(Finding, OneOfReleaseZeroOneKeepsItsWordsAndGetsItsValues) {
  const auto released = [](const char* verdict, const char* summary) {
    auto finding = Json({{"check", "allreduce"}, {"verdict", verdict}, {"summary", summary}}).get<Finding>();
    EXPECT_EQ(Json(finding).get<Finding>().summary(), summary);
    return std::tuple(finding.reason, finding.missed, finding.blame, finding.excuse);
  };
  EXPECT_EQ(released("fault", "undecided: n1 with n2: wrong result: bit 3 (on n1)"),
            std::tuple(Reason::wrong_result, ReferenceKind::none, Blame::undecided, Excuse::none));
  EXPECT_EQ(released("warn", "slow 2.00 GB/s, line-rate 50.0, beside other traffic"),
            std::tuple(Reason::slow, ReferenceKind::line_rate, Blame::none, Excuse::other_traffic));
  EXPECT_EQ(released("slow", "fabric: switch s2: slow 20.0 GB/s, peers 40.0"),
            std::tuple(Reason::slow, ReferenceKind::peers, Blame::fabric, Excuse::none));
  EXPECT_EQ(std::get<Reason>(released("inconclusive", "the node did not answer")), Reason::checker_error);
  EXPECT_EQ(std::get<Reason>(released("pass", "340 GB/s busbw")), Reason::none);
}

TEST(Measurement, OneOfReleaseZeroOneThroughAnNvswitchGetsItsTransport) {
  EXPECT_EQ(parse_json<Measurement>(R"({"workload": "through NVSwitch"})").transport, Transport::nvswitch);
  EXPECT_EQ(parse_json<Measurement>(R"({"workload": "direct"})").transport, Transport::none);
}

TEST(Finding, ItsValuesAreInItsJson) {
  const Json json = Finding{.verdict = Verdict::slow,
                            .reason = Reason::slow,
                            .missed = ReferenceKind::peers,
                            .transport = Transport::rdma,
                            .measured_by = MeasuredBy::user};
  EXPECT_EQ(Json({json["reason"], json["missed"], json["transport"], json["measured_by"]}),
            Json({"slow", "peers", "rdma", "user"}));
}

TEST(DrainReason, OfAScriptThatGaveNoAnswerReadBackAsNotReadyAndNameIt) {
  const Finding unanswered{
      .check = "host", .verdict = Verdict::fault, .reason = Reason::not_ready, .detail = "nhc timed out after 5 s"};
  const Finding read = parse_drain_reason(format_drain_reason({.worst = unanswered, .job = 7})).value().worst;
  EXPECT_EQ(read.reason, Reason::not_ready);
  EXPECT_EQ(read.detail, unanswered.detail);
}

}  // namespace
}  // namespace sanity
