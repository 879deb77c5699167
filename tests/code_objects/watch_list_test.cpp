// The chains that hold code objects and weak cells, against a plain record of what is on them.
#include "src/roots/watch_list.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "src/runtime/runtime.h"
#include "tests/support/failing_new.h"
#include "weir/heap.h"

namespace weir::test {
namespace {

using detail::Extent;
using detail::Home;

struct Watched : detail::ChainLink {
  Home home = Home::kNone;
  int visits_due = 0;
};

class WatchLists : public testing::Test {
 protected:
  WatchLists() { list.prepare(); }

  Home any_home() {
    constexpr std::array kHomes{Home::kNone, Home::kYoung, Home{0}, Home{1}, Home{5}};
    return kHomes[random() % kHomes.size()];
  }
  Watched& move_one() {
    Watched& item = items[random() % items.size()];
    if (item.home != Home::kNone) list.remove(item);
    item.home = any_home();
    if (item.home != Home::kNone) list.add(item, item.home);
    return item;
  }

  Heap heap{{.max_bytes = 1 << 20}};
  std::vector<Watched> items{500};
  detail::WatchList<Watched> list{heap.runtime().space};
  std::mt19937 random{1};
};

TEST_F(WatchLists, ASweepVisitsWhatItConcernsOnceAndNothingNeedsMemory) {
  for (int round = 0; round < 200; ++round) {
    const Extent extent = round % 3 != 0 ? Extent::kYoung : Extent::kAll;
    {
      const test_support::FailingNew failing(0, test_support::FailingNew::Mode::kForGood);
      for (int change = 0; change < 300; ++change) move_one();
      for (Watched& item : items) {
        item.visits_due =
            item.home == Home::kYoung || (extent == Extent::kAll && item.home != Home::kNone);
      }
      list.sweep(extent, [&](Watched& item) {
        --item.visits_due;
        return item.home = any_home();
      });
    }
    for (Watched& item : items) {
      ASSERT_EQ(item.visits_due, 0);
      item.visits_due = item.home != Home::kNone ? 1 : 0;
    }
    list.for_each_placed(Extent::kAll, [&](Watched& item, Home home) {
      --item.visits_due;
      EXPECT_EQ(home, item.home);
    });
    for (const Watched& item : items) ASSERT_EQ(item.visits_due, 0);
  }
}

TEST_F(WatchLists, AScanVisitsEachOldItemThatStaysWhileOthersComeAndGo) {
  for (int round = 0; round < 50; ++round) {
    for (int change = 0; change < 1000; ++change) move_one();
    for (Watched& item : items) item.visits_due = item.home < Home::kYoung ? 1 : 0;
    list.begin_scan();
    for (bool is_over = false; !is_over;) {
      std::uint64_t budget = 3;
      is_over = list.scan(budget, [](Watched& item) {
        EXPECT_LT(item.home, Home::kYoung);
        item.visits_due = 0;
      });
      for (int change = 0; change < 4; ++change) move_one().visits_due = 0;
    }
    for (const Watched& item : items) ASSERT_EQ(item.visits_due, 0);
  }
}

}  // namespace
}  // namespace weir::test
