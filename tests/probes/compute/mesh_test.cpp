#include "probes/checks/compute/mesh.hpp"

#include <gmock/gmock.h>

#include <set>

#include "core/judge/assess.hpp"
#include "probes/workers/failure.hpp"

namespace sanity::probes {
namespace {

using testing::Each;
using testing::ElementsAre;

// A scripted board, from the copies to what is said of each GPU.
class Nvlink : public testing::Test {
 protected:
  std::vector<std::string> results() {
    const int gpus = static_cast<int>(labels.size());
    const auto copies = copy_over_mesh(gpus, linked, [&](int from, int to) {
      EXPECT_TRUE(copied.emplace(from, to).second);
      return copy(from, to);
    });
    std::vector<std::string> said;
    for (int gpu = 0; gpu < gpus; ++gpu) {
      const WorkOrder order;
      Probe probe(order, "nvlink", {});
      conclude_mesh(probe, gpu, labels, copies);
      Measurement& found = probe.result;
      const auto symptoms = assess_nvlink(found, {}).symptoms;
      if (found.outcome != Outcome::verified) {
        said.push_back(std::string(name_of(found.outcome)) + ": " + found.detail);
      } else {
        said.push_back(symptoms.empty() ? std::to_string(static_cast<int>(found.figures["gb_per_s"]))
                                        : symptoms.front().summary);
      }
    }
    return said;
  }

  void fail_where(const std::function<bool(int, int)>& fails, Outcome outcome = Outcome::wrong) {
    copy = [=](int from, int to) { return fails(from, to) ? throw ProbeFailure(outcome, "bit 3") : 370.0; };
  }

  std::vector<std::string> labels = {"gpu0", "gpu2", "gpu5", "gpu7"};
  std::function<bool(int, int)> linked = [](int, int) { return true; };
  std::function<double(int, int)> copy = [](int, int) { return 370; };
  std::set<std::pair<int, int>> copied;
};

TEST_F(Nvlink, EveryPairCopiesOnceInEachDirection) {
  EXPECT_THAT(results(), Each("370"));
  EXPECT_EQ(copied.size(), 12U);
}

TEST_F(Nvlink, GpusOutsideABridgeAreSkippedWithTheReason) {
  linked = [](int from, int to) { return from < 2 && to < 2; };
  const std::string skipped = "not-applicable: no peer access over NVLink to another GPU under test";
  EXPECT_THAT(results(), ElementsAre("370", "370", skipped, skipped));
}

TEST_F(Nvlink, OneWrongCopyNamesTheLink) {
  fail_where([](int from, int to) { return from == 1 && to == 3; });
  EXPECT_THAT(results(), ElementsAre("370", "wrong: link gpu2 to gpu7, bit 3", "370", "370"));
}

TEST_F(Nvlink, AGpuThatReceivesWronglyFromAllIsNamedAndItsSendersAreNot) {
  fail_where([](int /*from*/, int to) { return to == 2; });
  EXPECT_THAT(results(), ElementsAre("370", "370", "wrong: with every peer; gpu0 to gpu5, bit 3", "370"));
}

TEST_F(Nvlink, TwoGpusCanOnlyNameTheirLink) {
  labels.resize(2);
  fail_where([](int from, int /*to*/) { return from == 0; });
  EXPECT_THAT(results(), ElementsAre("wrong: link gpu0 to gpu2, bit 3",
                                     "not-applicable: not finished, since the copy from gpu0 to gpu2 failed"));
}

TEST_F(Nvlink, ADeviceErrorEndsTheCopiesAndIsReportedOnce) {
  fail_where([](int from, int /*to*/) { return from >= 2; }, Outcome::device_error);
  const std::string unfinished = "not-applicable: not finished, since the copy from gpu5 to gpu0 failed";
  EXPECT_THAT(results(), ElementsAre(unfinished, unfinished, "device-error: link gpu5 to gpu0, bit 3", unfinished));
}

TEST_F(Nvlink, ASlowGpuLowersOnlyItsOwnFigure) {
  copy = [](int from, int to) { return from == 1 || to == 1 ? 74 : 370; };
  EXPECT_THAT(results(), ElementsAre("370", "74", "370", "370"));
}

TEST_F(Nvlink, ASlowLinkIsNamed) {
  copy = [](int from, int to) { return from == 0 && to == 3 ? 74 : 370; };
  EXPECT_THAT(results(), ElementsAre("slow link gpu0 to gpu7, 74 GB/s, others 370", "370", "370", "370"));
}

TEST_F(Nvlink, PairsWithOneLinkBesidePairsWithTwoAreHealthy) {
  copy = [](int from, int to) { return from / 2 == to / 2 ? 48 : 24; };
  EXPECT_THAT(results(), Each("48"));
}

}  // namespace
}  // namespace sanity::probes
