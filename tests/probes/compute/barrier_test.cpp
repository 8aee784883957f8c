#include <gmock/gmock.h>
#include <sched.h>

#include <fstream>
#include <future>

#include "probes/checks/compute/barrier.hpp"
#include "probes/checks/compute/earlier_failures.hpp"
#include "probes/devices/cuda/placement.hpp"
#include "probes/devices/cuda/slot.hpp"

// What surrounds the checks of a node's GPUs.
namespace sanity::probes {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Pair;

void idle() {}

TEST(Barrier, TheBusinessIsDoneOnceForAllWhoCameInTheOrderOfTheirSeats) {
  Barrier<int> barrier(4, 1h);
  std::vector<int> served;
  const auto attend = [&](int seat) {
    return barrier.attend(seat, 10 * seat, idle,
                          [&](const std::vector<int>& all) { served.insert(served.end(), all.begin(), all.end()); });
  };
  std::array guests = {std::async(std::launch::async, attend, 3), std::async(std::launch::async, attend, 0),
                       std::async(std::launch::async, attend, 1)};
  barrier.excuse(2);
  for (auto& guest : guests) EXPECT_TRUE(guest.get());
  EXPECT_THAT(served, ElementsAre(0, 10, 30));
}

TEST(Barrier, OneWhoIsStuckIsLeftOut) {
  Barrier<int> barrier(2, 1ms);
  EXPECT_TRUE(barrier.attend(0, 7, idle, [](const std::vector<int>& all) { EXPECT_THAT(all, ElementsAre(7)); }));
  EXPECT_FALSE(barrier.attend(1, 8, idle, [](const std::vector<int>&) { ADD_FAILURE(); }));
}

TEST(Barrier, AFailureReachesEveryMember) {
  Barrier<int> barrier(2, 1h);
  const auto attend = [&](int seat) {
    barrier.attend(seat, seat, idle, [](const std::vector<int>&) { throw std::runtime_error("no"); });
  };
  auto other = std::async(std::launch::async, attend, 0);
  EXPECT_THROW(attend(1), std::runtime_error);
  EXPECT_THROW(other.get(), std::runtime_error);
}

TEST(EarlierFailures, OneFailureIsNotReportedAgainByLaterChecks) {
  EarlierFailures earlier;
  earlier.note({.check = "gemm", .outcome = Outcome::checker_error});
  EXPECT_EQ(earlier.reason_to_skip("nvlink"), std::nullopt);
  earlier.note({.check = "gemm", .outcome = Outcome::wrong});
  EXPECT_EQ(earlier.reason_to_skip("sdc"), std::nullopt);
  EXPECT_EQ(earlier.reason_to_skip("nvlink"), "not run, since gemm failed");
  earlier.note({.check = "launch", .outcome = Outcome::device_error});
  EXPECT_EQ(earlier.reason_to_skip("sdc"), "not run, since launch failed");
}

class Sysfs : public testing::Test {
 protected:
  Sysfs() {
    fs::create_directories(port / bus_id);
    fs::create_directories(root / "proc");
    fs::create_directories(root / "sys/bus/pci/devices");
    fs::create_directory_symlink(port / bus_id, root / "sys/bus/pci/devices" / bus_id);
  }
  ~Sysfs() override { fs::remove_all(root); }

  // Of a new thread, once it has moved near a GPU with this mask.
  std::vector<int> cpus_near(const std::string& mask) const {
    std::ofstream(port / bus_id / "local_cpus") << mask << "\n";
    return std::async(std::launch::async,
                      [&] {
                        move_near(root, bus_id);
                        return own_cpus();
                      })
        .get();
  }

  static std::vector<int> own_cpus() {
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
    }
    return cpus;
  }

  static std::string mask_of(int cpu) {
    std::string mask = std::to_string(1U << (cpu % 4)) + std::string(cpu % 32 / 4, '0');
    for (int word = 0; word < cpu / 32; ++word) mask += ",00000000";
    return mask;
  }

  std::string bus_id = "0000:91:00.0";
  fs::path root = fs::temp_directory_path() / ("sanity-sysfs-" + std::to_string(getpid()));
  fs::path port = root / "sys/devices/pci0000:90/0000:90:01.0";
};
using Placement = Sysfs;
using Slot = Sysfs;

TEST_F(Placement, OnlyTheGpusOwnThreadMovesNearIt) {
  const std::vector<int> before = own_cpus();
  EXPECT_THAT(cpus_near(mask_of(before.front())), ElementsAre(before.front()));
  EXPECT_THAT(cpus_near(mask_of(before.back())), ElementsAre(before.back()));
  EXPECT_EQ(own_cpus(), before);
}

TEST_F(Placement, AThreadStaysWhenNoNearCpuIsItsOwn) {
  EXPECT_EQ(cpus_near(mask_of(own_cpus().back() + 1)), own_cpus());
  EXPECT_EQ(cpus_near("00000000"), own_cpus());
}

TEST_F(Slot, IsThePortAboveTheGpuUnlessAHypervisorMadeItUp) {
  EXPECT_TRUE(read_slot(root, bus_id).empty());
  std::ofstream(port / "max_link_speed") << "16.0 GT/s PCIe\n";
  std::ofstream(port / "max_link_width") << "8\n";
  EXPECT_THAT(read_slot(root, bus_id), ElementsAre(Pair("slot_generation", 4), Pair("slot_width", 8)));
  std::ofstream(root / "proc/cpuinfo") << "processor\t: 0\nflags\t\t: fpu hypervisor avx\n";
  EXPECT_TRUE(read_slot(root, bus_id).empty());
}

}  // namespace
}  // namespace sanity::probes
