#include "probes/checks/endurance/swings.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <deque>
#include <map>

namespace sanity::probes {
namespace {

using testing::ElementsAre;
using testing::Pair;

// A device on a made-up clock, which runs its products one after another.
struct ModelledDevice {
  struct Load {
    double from;
    double to;
  };

  int swing(int position, SwingStart& start, double seconds) {
    const SwingingDevice device{.position = position,
                                .queue = queue,
                                .product_seconds = product_seconds,
                                .start_product = [this] { start_product(); },
                                .finish_product = [this] { finish_product(); },
                                .now = [this] { return now; },
                                .sleep_until = [this](double then) { now = std::max(now, then); }};
    return make_swings(device, start, plan_swings(seconds));
  }

  void start_product() {
    if (loads.empty() || now > loads.back().to) loads.push_back({now, now});
    under_way.push_back(loads.back().to += product_seconds);
    EXPECT_LE(std::ssize(under_way), queue);
  }

  void finish_product() {
    now = under_way.at(0);
    under_way.pop_front();
    meanwhile();
  }

  double now = 0;
  double product_seconds = 0.0015;
  int queue = 32;
  std::function<void()> meanwhile = [] {};
  std::deque<double> under_way;  // when each ends
  std::vector<Load> loads;
};

std::map<long, int> count_periods_ms(double burn_seconds) {
  std::map<long, int> counts;
  for (const Swing& swing : plan_swings(seconds_of_swings(burn_seconds)))
    ++counts[std::lround(1000 * (swing.end - swing.begin))];
  return counts;
}

TEST(Swings, TakeLittleOfABurnAndNoneOfTheShortest) {
  EXPECT_EQ(seconds_of_swings(1), 0);
  EXPECT_EQ(seconds_of_swings(2), 0.5);
  EXPECT_EQ(seconds_of_swings(20), 2);
  EXPECT_EQ(seconds_of_swings(60), 4);
  EXPECT_EQ(seconds_of_swings(604'800), 300);
}

TEST(Swings, HaveEveryPeriodThatFits) {
  EXPECT_THAT(count_periods_ms(2), ElementsAre(Pair(10, 20), Pair(50, 6)));
  EXPECT_THAT(count_periods_ms(4), ElementsAre(Pair(10, 20), Pair(50, 6), Pair(250, 2)));
  EXPECT_THAT(count_periods_ms(60), ElementsAre(Pair(10, 40), Pair(50, 12), Pair(250, 4), Pair(1000, 2)));
  EXPECT_EQ(plan_swings(1.25).back().end, 1.25);
}

TEST(Swings, DevicesThatComeAtDifferentMomentsRiseTogetherAndFallWithinAProduct) {
  SwingStart start({0, 1});
  ModelledDevice early{.now = 100};
  ModelledDevice late{.now = 100.7, .product_seconds = 0.0011, .queue = 1};
  int late_swings = 0;
  early.meanwhile = [&] {
    if (early.now >= 100.7 && late.loads.empty()) late_swings = late.swing(1, start, 2);
  };
  EXPECT_EQ(early.swing(0, start, 2), 29);
  EXPECT_EQ(late_swings, 29);

  ASSERT_EQ(early.loads.size(), 30);
  ASSERT_EQ(late.loads.size(), 29);
  EXPECT_NEAR(early.loads[0].to - early.loads[0].from, 0.7, 0.004) << "it stays loaded while it waits";
  const std::vector<Swing> plan = plan_swings(2);
  for (std::size_t index = 0; index < plan.size(); ++index) {
    for (const auto& load : {early.loads[index + 1], late.loads[index]}) {
      EXPECT_NEAR(load.from, 100.7 + plan[index].rise, 1e-9) << index;
      EXPECT_NEAR(load.to, 100.7 + plan[index].end, 0.00076) << index;
    }
  }
  EXPECT_TRUE(early.under_way.empty() && late.under_way.empty()) << "every product is verified";
}

TEST(Swings, ThoseTooQuickForTheProductsAreNotCounted) {
  SwingStart start({0});
  ModelledDevice slow{.product_seconds = 0.1};
  // The first, one of 50 ms that begins as a product ends, and those of 250 ms and of a second.
  EXPECT_EQ(slow.swing(0, start, 2), 5);
}

TEST(Swings, NobodyWaitsForADeviceThatHasDroppedOut) {
  SwingStart start({0, 1});
  EXPECT_EQ(start.ask(0, 5), std::nullopt);
  start.drop_out(1);
  EXPECT_EQ(start.ask(0, 6), 6);
}

TEST(Swings, ADeviceThatIsTooLateJoinsWhereTheOthersAre) {
  SwingStart start({0, 1});
  EXPECT_EQ(start.ask(0, 0), std::nullopt);
  EXPECT_EQ(start.ask(0, 10), 10);
  ModelledDevice late{.now = 11.1};
  EXPECT_EQ(late.swing(1, start, 2), 1);
  EXPECT_EQ(late.loads.at(0).from, 11.5);
}

}  // namespace
}  // namespace sanity::probes
