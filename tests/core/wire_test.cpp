#include <gmock/gmock.h>

#include <cmath>

#include "core/protocol/work.hpp"
#include "tests/support/measured.hpp"

namespace sanity {
namespace {

Measurement through_the_wire(const Measurement& measurement) {
  return std::get<Measurement>(decode_worker_event(encode(WorkerEvent(measurement))));
}

TEST(Wire, AnOrderArrivesWhole) {
  const WorkOrder sent{.checks = {"gemm"},
                       .selection = {DeviceKind::cuda, GpuNumbering::minor, {"2", "5"}},
                       .settings = {{"allreduce.size", std::int64_t{8} << 30}},
                       .drills = {{.kind = "hang-gemm", .device = 1}},
                       .hang_seconds = 30,
                       .team = {.size = 2, .rank = 1, .rendezvous = {{"n1:7", "n2:7"}, "token"}}};
  const WorkOrder got = decode_work_order(encode(sent));
  EXPECT_EQ(got.checks, sent.checks);
  EXPECT_EQ(got.selection, sent.selection);
  EXPECT_EQ(got.settings, sent.settings);
  EXPECT_EQ(got.drills.at(0).kind, "hang-gemm");
  EXPECT_EQ(got.hang_seconds, 30);
  EXPECT_EQ(got.team.rendezvous.endpoints, sent.team.rendezvous.endpoints);
}

TEST(Wire, WhatExcusesALowFigureArrivesWithIt) {
  Measurement sent = gemm_on("n1", 0.1 + 0.2);
  sent.shared = sent.unconfirmed = true;
  sent.limits = "power cap 300 W";
  const Measurement got = through_the_wire(sent);
  EXPECT_EQ(got.figures, sent.figures);
  EXPECT_EQ(got.limits, sent.limits);
  EXPECT_TRUE(got.shared && got.unconfirmed);
}

TEST(Wire, ADriversStrayBytesNeitherBreakTheLineNorLoseTheFault) {
  const Measurement sent = ended(gemm_on("n1", 1), Outcome::device_error, "lost\n\xff");
  EXPECT_EQ(encode(WorkerEvent(sent)).find('\n'), std::string::npos);
  EXPECT_EQ(through_the_wire(sent).outcome, Outcome::device_error);
}

TEST(Wire, ANumberThatIsNotFiniteNeitherPassesNorLosesAFault) {
  for (const double number : {HUGE_VAL, -HUGE_VAL, std::nan("")}) {
    Measurement linked = gemm_on("n1", 1);
    linked.links = {{.peer = "n2", .gb_per_s = number}};
    for (Measurement sent : {gemm_on("n1", number), linked}) {
      EXPECT_EQ(through_the_wire(sent).outcome, Outcome::checker_error) << number;
      sent.outcome = Outcome::wrong;
      EXPECT_EQ(through_the_wire(sent).outcome, Outcome::wrong) << number;
    }
  }
}

TEST(Wire, UnknownKeysAreIgnoredAndAMissingOutcomeIsNoPass) {
  const auto got = std::get<Measurement>(decode_worker_event(R"({"measurement": {"check": "gemm", "novel": 1}})"));
  EXPECT_EQ(got.check, "gemm");
  EXPECT_EQ(got.outcome, Outcome::checker_error);
}

TEST(Wire, AMalformedLineThrows) {
  for (const char* line :
       {"", "NCCL WARN", "{}", R"({"progress": {"phase")", R"({"measurement": {"outcome": "fine"}})"}) {
    EXPECT_THROW(decode_worker_event(line), std::exception) << line;
  }
}

}  // namespace
}  // namespace sanity
