// No allocation fails while the live objects and the request are under 85% of max_bytes.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>
#include <tuple>

#include "tests/heap/world.h"
#include "tests/space/resident.h"

namespace weir::test {
namespace {

// Arrays of bytes and of references, from 16 bytes to a quarter of the heap, with random lifetimes.
class Filler {
 public:
  Filler(const HeapOptions& options, std::uint64_t seed)
      : world_(options),
        random_(seed),
        max_bytes_(world_.heap.options().max_bytes),
        holder_(world_.heap, world_.mutator.allocate_array(world_.table, kMaxObjects)),
        live_bytes_(world_.heap.size_of(holder_.ref())) {}

  // In each phase another range of sizes takes over the heap from the last.
  void run_phase() {
    const double most = std::log2(static_cast<double>(max_bytes_) / 4);
    double low = uniform(4, most);
    double high = std::min(most, low + uniform(0, 4));
    if (random_() % 3 == 0) std::tie(low, high) = std::pair(4, most);
    std::uint64_t bytes = 0;
    for (int count = 0; bytes < max_bytes_ && count < 20'000 && !testing::Test::HasFailure();
         ++count) {
      const auto size_bytes = static_cast<std::uint64_t>(std::exp2(uniform(low, high))) / 8 * 8;
      add(size_bytes);
      bytes += size_bytes;
      if (size_bytes > max_bytes_ / 256 || count % 32 == 0) pin_one();
      if (collections() != checked_collections_) check_resident_size();
    }
    for (std::size_t index = 0; index < objects_.size(); ++index) check_contents(index);
    for (const auto& [object, number] : pins_) ASSERT_EQ(world_.number(object), number);
    check_resident_size();
    EXPECT_EQ(world_.heap.verify(), std::nullopt);
  }

  std::uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  static constexpr std::uint64_t kMaxObjects = 50'000;
  static constexpr std::size_t kMaxPins = 1000;

  struct Object {
    std::uint64_t size_bytes;
    std::uint8_t stamp;
  };

  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(random_() >> 11) / 0x1p53;
  }
  Slot slot(std::size_t index) const { return world_.mutator.element(holder_.ref(), index); }
  std::uint64_t collections() const { return world_.heap.statistics().full_collections; }

  void add(std::uint64_t size_bytes) {
    const std::uint64_t pins_bytes = kMaxPins * world_.node.size_bytes();
    while (objects_.size() == kMaxObjects ||
           live_bytes_ + pins_bytes + size_bytes >= max_bytes_ * 85 / 100) {
      remove(random_() % objects_.size());
    }
    const std::uint64_t length = size_bytes - kArrayDataOffset;
    const auto stamp = static_cast<std::uint8_t>(random_() % 4 == 0 ? 0 : random_() | 1);
    Mutator& mutator = world_.mutator;
    const Ref array =
        stamp == 0 ? mutator.allocate_array(world_.table, length / mutator.codec().slot_bytes())
                   : mutator.allocate_array(world_.bytes, length);
    ASSERT_TRUE(array) << size_bytes << " bytes, with " << live_bytes_ << " live of " << max_bytes_;
    if (stamp != 0) {
      if (length != 0) {
        ASSERT_EQ(array.at<std::uint64_t>(size_bytes - 8), 0);
      }
      std::memset(&array.at<char>(kArrayDataOffset), stamp, length);
    } else if (length != 0) {
      mutator.store(mutator.element(array, mutator.array_length(array) - 1), holder_.ref());
    }
    mutator.store(slot(objects_.size()), array);
    objects_.push_back({size_bytes, stamp});
    live_bytes_ += size_bytes;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  }

  void remove(std::size_t index) {
    check_contents(index);
    live_bytes_ -= objects_[index].size_bytes;
    objects_[index] = objects_.back();
    objects_.pop_back();
    world_.mutator.store(slot(index), world_.mutator.load(slot(objects_.size())));
    world_.mutator.store_null(slot(objects_.size()));
  }

  // Some are pinned when they are new, and the others among their neighbours, long after.
  void pin_one() {
    Ref object = world_.make(random_());
    ASSERT_TRUE(object);
    if (random_() % 2 == 0) {
      Root& waiting = waiting_.size() < 200 ? waiting_.emplace_back(world_.heap, object)
                                            : waiting_[random_() % 200];
      const Ref older = waiting.ref();
      waiting.set(object);
      object = older;
    }
    if (pins_.size() == kMaxPins) {
      std::swap(pins_[random_() % pins_.size()], pins_.back());
      world_.mutator.unpin(pins_.back().first);
      pins_.pop_back();
    }
    world_.mutator.pin(object);
    pins_.emplace_back(object, world_.number(object));
  }

  void check_contents(std::size_t index) {
    const Ref array = world_.get(holder_.ref(), index);
    const auto [size_bytes, stamp] = objects_[index];
    ASSERT_EQ(world_.heap.size_of(array), size_bytes);
    if (size_bytes == kArrayDataOffset) return;
    if (stamp == 0) {
      ASSERT_EQ(world_.get(array, world_.mutator.array_length(array) - 1), holder_.ref());
      return;
    }
    for (std::uint64_t back = 1; back <= size_bytes - kArrayDataOffset; back += 2048) {
      ASSERT_EQ(array.at<std::uint8_t>(size_bytes - back), stamp);
    }
  }

  void check_resident_size() {
    checked_collections_ = collections();
    ASSERT_LE(resident_bytes(world_.heap), max_bytes_);
    ASSERT_LE(world_.heap.statistics().committed_bytes, max_bytes_);
  }

  World world_;
  std::mt19937_64 random_;
  std::uint64_t max_bytes_;
  Root holder_;
  std::uint64_t live_bytes_;
  std::uint64_t peak_bytes_ = 0;
  std::uint64_t checked_collections_ = 0;
  std::vector<Object> objects_;
  std::vector<Root> waiting_;
  std::vector<std::pair<Ref, std::uint64_t>> pins_;
};

class Fill : public testing::TestWithParam<std::tuple<Collector, RefEncoding>> {};

// WEIR_FILL_SEEDS asks for more seeds, and WEIR_FILL_MIB for another heap size.
TEST_P(Fill, NoAllocationFailsBelow85Percent) {
  const auto setting = [](const char* name, std::uint64_t otherwise) -> std::uint64_t {
    const char* const text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : otherwise;
  };
  const auto [collector, refs] = GetParam();
  const std::uint64_t max_bytes = setting("WEIR_FILL_MIB", 48) * kMiB;
  for (std::uint64_t seed = 0; seed < setting("WEIR_FILL_SEEDS", 2) && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Filler filler({.max_bytes = max_bytes,
                   .collector = collector,
                   .refs = refs,
                   .stress = {.poison = seed % 2 == 1}},
                  seed + 1000 * static_cast<std::uint64_t>(refs));
    for (int phase = 0; phase < 8 && !HasFailure(); ++phase) filler.run_phase();
    EXPECT_GT(filler.peak_bytes(), max_bytes * 84 / 100);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Each, Fill,
    testing::Combine(testing::Values(Collector::kThroughput, Collector::kLowPause),
                     testing::Values(RefEncoding::kRaw, RefEncoding::kCompressed)));

}  // namespace
}  // namespace weir::test
