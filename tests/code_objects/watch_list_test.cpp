// The array that holds code objects and weak cells, against a plain record of what is in it.
#include "src/roots/watch_list.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "tests/support/failing_new.h"

namespace weir::test {
namespace {

using detail::Watch;

struct Watched {
  std::uint32_t list_index = 0;
  Watch watch = Watch::kNone;
  int visits_due = 0;
};

TEST(WatchList, ASweepVisitsWhatItConcernsOnceAndNothingNeedsMemory) {
  std::vector<Watched> items(500);
  detail::WatchList<Watched> list;
  for (std::size_t i = 0; i < items.size(); ++i) list.reserve();
  std::mt19937 random(1);
  const auto any_watch = [&] { return static_cast<Watch>(random() % 3); };

  for (int round = 0; round < 200; ++round) {
    const bool is_young_only = round % 3 != 0;
    {
      const test_support::FailingNew failing(0, test_support::FailingNew::Mode::kForGood);
      for (int change = 0; change < 300; ++change) {
        Watched& item = items[random() % items.size()];
        if (item.watch != Watch::kNone) list.remove(item);
        item.watch = any_watch();
        if (item.watch != Watch::kNone) list.add(item, item.watch);
      }
      for (Watched& item : items)
        item.visits_due = item.watch >= (is_young_only ? Watch::kYoung : Watch::kOld) ? 1 : 0;
      list.sweep(is_young_only, [&](Watched& item) {
        --item.visits_due;
        return item.watch = any_watch();
      });
    }
    for (Watched& item : items) {
      ASSERT_EQ(item.visits_due, 0);
      item.visits_due = item.watch != Watch::kNone ? 1 : 0;
    }
    list.for_each([&](Watched& item) {
      --item.visits_due;
      EXPECT_EQ(list.is_old(item), item.watch == Watch::kOld);
    });
    for (const Watched& item : items) ASSERT_EQ(item.visits_due, 0);
  }
}

}  // namespace
}  // namespace weir::test
