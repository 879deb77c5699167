#include "src/gc/parts/root_snapshot.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <span>

#include "src/gc/parts/batch_claims.h"
#include "weir/detail/message.h"
#include "weir/error.h"

namespace weir::detail {
namespace {

// Fewer roots are pushed within some tens of microseconds.
constexpr std::uint64_t kMinCopiedRoots = 4096;
// Enough for most emitted frames, as the memory has room for twice the guess.
constexpr std::uint64_t kGuessedSlotsPerFrame = 2;
// A worker takes room for so many at a time.
constexpr std::uint64_t kSnapshotBlockWords = 4096;
// Enough for the marker to prefetch, and few enough for its own stack.
constexpr std::uint64_t kFedWords = 512;
// The memory has room for twice the roots, and is given back once they need less than an eighth.
constexpr std::uint64_t kSnapshotRoomFactor = 2;
constexpr std::uint64_t kMaxSnapshotRoomFactor = 8;
// Faulting in one huge page takes a fraction of the time of its small ones.
constexpr std::uint64_t kSnapshotAlignment = 2 * kMiB;
// An allocation, and whoever waits for the heap's lock, is delayed by faulting in so much.
constexpr std::uint64_t kSnapshotStepBytes = 256 * kKiB;
// Nothing is young, so this is none of the queued finalizers and stacks: marking finds those
// itself.
constexpr Extent kListedInPause = Extent::kYoung;

}  // namespace

// One worker's part of the copy. What it leaves of its last block holds 0.
class RootSnapshot::Writer {
 public:
  Writer(const RefCodec& codec, std::span<Value> memory, std::atomic<std::uint64_t>& used_count)
      : codec_(codec), memory_(memory), used_count_(used_count) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() { std::ranges::fill(room_, Value()); }

  void copy(std::span<const SlotRange> arrays) {
    for (SlotRange rest : arrays) {
      while (rest.count != 0) {
        if (room_.empty()) take_block();
        const std::span<Value> part = room_.first(std::min(rest.count, room_.size()));
        rest.first = fill(part, rest.first, rest.kind);
        rest.count -= part.size();
        room_ = room_.subspan(part.size());
      }
    }
  }

 private:
  void take_block() {
    const std::uint64_t first = used_count_.fetch_add(kSnapshotBlockWords);
    if (first + kSnapshotBlockWords > memory_.size())
      fatal("the roots grew during a pause: a parked thread made a handle");
    room_ = memory_.subspan(first, kSnapshotBlockWords);
  }
  // Gives the end of the slots that it has read.
  Address fill(std::span<Value> part, Address from, SlotKind kind) const {
    if (kind == SlotKind::kValue) [[likely]] {
      std::copy_n(from.as<Value>(), part.size(), part.data());
      return from + part.size_bytes();
    }
    const RefCodec codec = codec_.of(kind);
    for (Value& value : part) {
      value = codec_.box(codec.unbox(codec.read(from)));
      from += codec.slot_bytes();
    }
    return from;
  }

  RefCodec codec_;
  std::span<Value> memory_;
  std::atomic<std::uint64_t>& used_count_;
  std::span<Value> room_;
};

void RootSnapshot::take(Pause& pause, RootSet& roots, Push push) {
  WEIR_CHECK(count_ == 0, "one snapshot is used up or dropped before the next is taken");
  RootWork work;
  roots.prepare_arrays(pause, work);
  if (make_room(work.array_slots, roots)) {
    copy(pause, roots, workers_for(work, gang_), push);
  } else {
    roots.for_each(
        pause, [&](const RootGroup&, Slot, Ref object) { push(object); }, kListedInPause);
  }
}

void RootSnapshot::copy(Pause& pause, RootSet& roots, std::uint32_t workers, Push push) {
  Safepoints::ThreadList& threads = pause.threads();
  const std::span memory(memory_.begin().as<Value>(), memory_.size_bytes() / sizeof(Value));
  std::atomic<std::uint64_t> used_count{0};
  std::atomic<std::uint64_t> next_batch{0};
  gang_.run(workers, [&](std::uint32_t number) {
    Writer writer(codec_, memory, used_count);
    if (number == 0) {
      roots.pins.for_each_run([&](std::span<const Ref> objects) {
        writer.copy({{SlotRange{Address::of(objects.data()), objects.size(), SlotKind::kRaw}}});
      });
    }
    BatchClaims claims(next_batch);
    roots.for_each_array(
        threads, [&] { return claims.claim(); },
        [&](std::span<const SlotRange> arrays) { writer.copy(arrays); });
  });
  count_ = used_count;

  // Their number was only a guess, so some may not fit.
  const SlotReader reader(codec_);
  const auto add = [&](Slot slot) __attribute__((flatten)) {
    const Ref object = reader.target(slot);
    if (!object) return;
    if (count_ == memory.size()) return push(checked(object));
    memory[count_++] = codec_.box(object);
  };
  RootWork work;
  roots.for_each_lone(pause, kEverySlot, kListedInPause, work, add);
}

void RootSnapshot::clear() {
  count_ = 0;
  if (memory_.size_bytes() > kMaxSnapshotRoomFactor * align_up(needed_bytes_, kSnapshotAlignment))
    memory_ = {};
}

void RootSnapshot::populate_some(const RootSet& roots) {
  WEIR_CHECK(count_ == 0, "the snapshot's memory changes only between markings");
  if (!make_room(roots.last_work.array_slots, roots)) return clear();
  if (populated_bytes_ >= needed_bytes_) return;
  const std::uint64_t step_bytes = std::min(needed_bytes_ - populated_bytes_, kSnapshotStepBytes);
  Mapping::populate(memory_.begin() + populated_bytes_, step_bytes);
  populated_bytes_ += step_bytes;
}

// False if the roots are few, or there is no memory.
bool RootSnapshot::make_room(std::uint64_t array_slots, const RootSet& roots) {
  const std::uint64_t count = array_slots + roots.pins.size() + roots.last_work.lone_slots +
                              kGuessedSlotsPerFrame * roots.last_work.frames;
  if (count < kMinCopiedRoots) {
    needed_bytes_ = 0;
    return false;
  }
  needed_bytes_ =
      (align_up(count, kSnapshotBlockWords) + gang_.count() * kSnapshotBlockWords) * sizeof(Value);
  const std::uint64_t size_bytes = align_up(needed_bytes_, kSnapshotAlignment);
  if (size_bytes <= memory_.size_bytes()) return true;
  memory_ = {};
  populated_bytes_ = 0;
  try {
    constexpr std::string_view kPurpose = "the snapshot of the roots";
    Mapping memory =
        Mapping::anywhere(kSnapshotRoomFactor * size_bytes, kPurpose, kSnapshotAlignment);
    if (!memory.try_open(memory.size_bytes())) return false;
    memory.use_huge_pages(options_.huge_pages && needed_bytes_ >= kSnapshotAlignment / 2);
    memory_ = std::move(memory);
    return true;
  } catch (const Error&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

std::uint64_t RootSnapshot::feed(Push push) {
  const std::uint64_t count = std::min(count_, kFedWords);
  count_ -= count;
  const RefCodec codec = codec_;
  for (const Value value : std::span(memory_.begin().as<Value>() + count_, count)) {
    if (const Ref object = codec.unbox(value)) push(checked(object));
  }
  return count;
}

Ref RootSnapshot::checked(Ref object) const {
  if (heap_.contains(object.address())) return object;
  fatal("a root held ", hex(object.address().bits()),
        " when marking began, which is outside the heap; the `verify` option names it");
}

}  // namespace weir::detail
