#include "probes/devices/nvml/inventory.hpp"

#include <gmock/gmock.h>

#include "probes/workers/failure.hpp"

namespace sanity::probes::nvml {
namespace {

using testing::ElementsAre;

// Minor numbers need not follow the bus.
const std::vector<Card> healthy = {
    {"GPU-a", "0000:19:00.0", 2}, {"GPU-b", "0000:3b:00.0", 0}, {"GPU-c", "0000:91:00.0", 1}};
const std::vector<Card> one_lost = {healthy[0], {.error = "GPU is lost", .lost = true}, healthy[2]};

std::vector<std::string> pick(GpuNumbering numbering, std::vector<std::string> ids, const std::vector<Card>& cards) {
  return resolve({DeviceKind::cuda, numbering, std::move(ids)}, cards);
}

Outcome failure_of(GpuNumbering numbering, std::vector<std::string> ids, const std::vector<Card>& cards) {
  try {
    pick(numbering, std::move(ids), cards);
  } catch (const std::exception&) {
    return current_failure().outcome;
  }
  return Outcome::verified;
}

TEST(Inventory, EachNumberingFindsItsOwnCards) {
  EXPECT_THAT(pick(GpuNumbering::pci_order, {"0", "2", "0"}, healthy), ElementsAre("GPU-a", "GPU-c"));
  EXPECT_THAT(pick(GpuNumbering::minor, {"0", "2"}, healthy), ElementsAre("GPU-b", "GPU-a"));
  EXPECT_THAT(pick(GpuNumbering::uuid, {"GPU-c", "MIG-x"}, healthy), ElementsAre("GPU-c", "MIG-x"));
  EXPECT_THAT(pick(GpuNumbering::minor, {"0", "MIG-x", "GPU-c"}, healthy), ElementsAre("GPU-b", "MIG-x", "GPU-c"));
}

TEST(Inventory, ASelectionThatNamesNoCardIsTheCheckersTrouble) {
  EXPECT_EQ(failure_of(GpuNumbering::pci_order, {"3"}, healthy), Outcome::checker_error);
  EXPECT_EQ(failure_of(GpuNumbering::uuid, {}, healthy), Outcome::checker_error);
}

TEST(Inventory, ALostCardFailsOnlyTheJobThatWasGivenIt) {
  EXPECT_THAT(pick(GpuNumbering::pci_order, {"2"}, one_lost), ElementsAre("GPU-c"));
  EXPECT_EQ(failure_of(GpuNumbering::pci_order, {"1"}, one_lost), Outcome::device_error);
  EXPECT_EQ(failure_of(GpuNumbering::minor, {"0"}, one_lost), Outcome::device_error);
}

}  // namespace
}  // namespace sanity::probes::nvml
