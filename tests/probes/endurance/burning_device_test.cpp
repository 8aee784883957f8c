#include "probes/checks/endurance/burning_device.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <gtest/gtest.h>

namespace sanity::probes {
namespace {

// The test stands in for a worker, whose events nobody reads.
class BurnThatStallsWhileItLoads : public testing::Test {
 protected:
  BurnThatStallsWhileItLoads() {
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, worker_event_fd);
    if (nowhere != worker_event_fd) close(nowhere);
  }

  ~BurnThatStallsWhileItLoads() override {
    release_.set_value();
    if (dup2(earlier_, worker_event_fd) < 0) close(worker_event_fd);
    close(earlier_);
  }

  Outcome outcome_after(const std::function<void(const Probe&)>& phases) {
    const WorkOrder order{.checks = {"burn"}, .hang_seconds = 1};
    const auto burn = [phases, released = release_.get_future().share()](Probe& probe, int, Heartbeat&) {
      phases(probe);
      released.wait();
    };
    BurningDevice device(order, {.label = "gpu0"}, 0, burn, std::make_shared<Heartbeat>());
    for (; !device.result(); device.look()) device.wait(50ms);
    return device.result().value_or(Measurement()).outcome;
  }

 private:
  int earlier_ = dup(worker_event_fd);
  std::promise<void> release_;
};

TEST_F(BurnThatStallsWhileItLoads, HangsIfThatIsOnTheDevice) {
  EXPECT_EQ(outcome_after([](const Probe& probe) {
              probe.on_host("the loading of a kernel");
              probe.on_device("an exact product");
            }),
            Outcome::hung);
}

TEST_F(BurnThatStallsWhileItLoads, IsNoFaultIfThatIsOnTheHost) {
  EXPECT_EQ(outcome_after([](const Probe& probe) {
              probe.on_device("an exact product");
              probe.on_host("the loading of a kernel");
            }),
            Outcome::checker_error);
}

}  // namespace
}  // namespace sanity::probes
