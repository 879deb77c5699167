#include "src/gc/parts/mark_worker.h"

#include <array>
#include <limits>

#include "src/roots/owned_code.h"
#include "src/roots/stacks.h"

namespace weir::detail {
namespace {

constexpr std::uint32_t kPrefetchDepth = 64;
constexpr std::ptrdiff_t kNoRoom = std::numeric_limits<std::ptrdiff_t>::max();
constexpr std::uint64_t kMarkSliceSlots = 256;
constexpr std::uint64_t kSliceCost = 16;  // in objects
// The tail of a small object is scanned at one go, and may have tens of thousands of slots.
constexpr std::uint64_t kTailBytesPerTask = 64;

// Whether a leaf follows a branch is more than a processor can guess, so null is dealt with by
// arithmetic. Gives the address bits in which any target differs from the object.
template <RefEncoding kEncoding>
[[gnu::always_inline]] inline std::uint64_t push_targets(WorkStack::Cursor& cursor,
                                                         const ObjectModel& model, Ref object,
                                                         std::uint64_t slot_map) {
  const RefCodec codec = model.codec<kEncoding>();
  std::uint64_t differing = 0;
  walk_mapped_slots<kEncoding>(object, slot_map, [&](Address slot) __attribute__((always_inline)) {
    const Ref target = codec.unbox(codec.read(slot));
    differing |=
        (target.address().bits() ^ object.address().bits()) & cursor.push_unless_null(target);
  });
  return differing;
}

}  // namespace

MarkWorker::MarkWorker(const HeapOptions& options, Space& space, const ObjectModel& model,
                       MarkBitmap bitmap, const RegionMap<Address>& tams, WorkPool& pool)
    : stack(pool, options),
      model_(model),
      bitmap_(bitmap),
      tams_(tams.view()),
      space_(space),
      pool_(pool) {}

// ---- The inner loop

// Strings are as common as instances, so they too are marked with no call.
[[gnu::always_inline]] inline bool MarkWorker::try_mark_short_data(Ref object, const Shape& shape,
                                                                   bool is_shared_now) {
  if (shape.has_slots() || shape.element_bytes == 0) return false;
  const std::uint64_t size_bytes = ObjectModel::size_with(shape, ObjectModel::length(object));
  if (size_bytes > MarkBitmap::kBlockBytes) return false;
  const std::uint64_t word_map = ~std::uint64_t{0} >> (64 - size_bytes / kWordBytes);
  if (bitmap_.mark_words(object.address(), word_map, is_shared_now)) marked_bytes += size_bytes;
  return true;
}

template <RefEncoding kEncoding, bool kSnapshot, bool kShared>
[[gnu::noinline]] std::uint64_t MarkWorker::drain(std::uint64_t budget) {
  const ObjectModel model = model_;
  const MarkBitmap bitmap = bitmap_;
  const std::uint64_t region_bytes = space_.region_bytes();
  // While ephemerons wait for their keys there is never room, so that visit() sees every object.
  WorkStack::Cursor cursor(stack, discovered.reached == nullptr ? Shape::kMaxMappedSlots : kNoRoom);
  std::array<Ref, kPrefetchDepth> ring;
  std::uint64_t entered = 0;
  std::uint64_t left = 0;

  // Starts fetching the next object, unless the next task is a slice.
  const auto fetch = [&]() __attribute__((always_inline)) {
    const Task task = cursor.pop();
    if (task.kind() != Task::kObject) [[unlikely]] {
      cursor.lend([&] { scan_slice<kEncoding>(task); });
      budget -= std::min(kSliceCost, budget - entered);
      return false;
    }
    prefetch_object(task.object());
    __builtin_prefetch(bitmap.word(task.object().address()));
    ring[entered++ % kPrefetchDepth] = task.object();
    return true;
  };
  for (;;) {
    while (entered - left < kPrefetchDepth && !cursor.is_empty() && entered < budget) fetch();
    if (entered == left) return budget - entered;

    // Visit the one that has had the longest to arrive, and keep the ring full.
    do {
      const Ref object = ring[left++ % kPrefetchDepth];
      const Shape& shape = model.shape(object);
      const std::uint64_t slot_map = shape.slot_map;
      if (shape.word_map == 0 || !cursor.has_room()) [[unlikely]] {
        if (!cursor.has_room() || !try_mark_short_data(object, shape, kShared))
          cursor.lend([&] { visit<kEncoding>(object); });
        if (kSnapshot && tail_cost_ >= budget - left) [[unlikely]] {
          cursor.lend([&] {
            while (left != entered) push(ring[left++ % kPrefetchDepth]);
          });
          return 0;
        }
      } else if (bitmap.mark_words(object.address(), shape.word_map, kShared)) [[likely]] {
        marked_bytes += shape.fixed_bytes;
        const WorkStack::Cursor::Place before = cursor.place();
        const std::uint64_t differing = push_targets<kEncoding>(cursor, model, object, slot_map);
        // Within a marked object's region all lies below the TAMS.
        if (kSnapshot && differing >= region_bytes) [[unlikely]] {
          cursor.go_back(before);
          cursor.lend([&] { scan_mapped<kEncoding>(object, slot_map); });
        }
      }
      if (kShared && pool_.is_hungry()) [[unlikely]]
        cursor.lend([&] { stack.share(); });
    } while (entered - left == kPrefetchDepth - 1 && !cursor.is_empty() && entered < budget &&
             fetch());
  }
}

// ---- Arrays, and other objects that the inner loop leaves aside

[[gnu::always_inline]] inline void MarkWorker::follow(Ref target) {
  if (!target || (is_snapshot && target.address() >= tams_[target.address()])) return;
  const Task task(Task::kObject, target.address());
  if (!stack.push(task)) overflow(task);
}

[[gnu::always_inline]] inline bool MarkWorker::mark(Ref object, Header header) {
  const std::uint64_t size_bytes = model_.size(object, header);
  const std::uint64_t shown_bytes = space_.is_large(object) ? kWordBytes : size_bytes;
  if (!bitmap_.mark(object.address(), shown_bytes, is_shared)) return false;
  marked_bytes += size_bytes;
  if (discovered.reached != nullptr) discovered.reached->add(object);
  return true;
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void MarkWorker::scan_mapped(Ref object, std::uint64_t slot_map) {
  const RefCodec codec = model_.codec<kEncoding>();
  walk_mapped_slots<kEncoding>(object, slot_map,
                               [&](Address slot) { follow(codec.unbox(codec.read(slot))); });
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void MarkWorker::visit(Ref object) {
  const Header header = Header::of(object);
  if (!mark(object, header)) return;
  const RefCodec codec = model_.codec<kEncoding>();
  walk_slots<kEncoding>(
      object, model_.shape(header), [&](Address slot) { follow(codec.unbox(codec.read(slot))); },
      [&](Span elements) { push_slices(elements); },
      [&](const TypeRecord& record) {
        Span window = Span::everything();
        if (space_.is_large(object) && record.has_tail_slots()) {
          push_slices(model_.elements(object), Task::kOfTail);
          window.end = model_.elements(object).begin;
        } else if (record.has_tail_slots()) {
          tail_cost_ += model_.elements(object).size_bytes() / kTailBytesPerTask;
        }
        scan_irregular<kEncoding>(object, record, window);
      });
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void MarkWorker::scan_irregular(Ref object, const TypeRecord& record,
                                                  Span window) {
  if (record.tail_map != 0) scan_tail_map<kEncoding>(object, record, window);
  if (record.has_unmapped_slots) scan_unmapped(object, record, window);
}

template <RefEncoding kEncoding>
[[gnu::always_inline]] inline void MarkWorker::scan_tail_map(Ref object, const TypeRecord& record,
                                                             Span window) {
  const RefCodec codec = model_.codec<kEncoding>();
  const auto for_each_target = [&](auto&& visit) __attribute__((always_inline)) {
    walk_tail_map<kEncoding>(object, record, window,
                             [&](Address slot) __attribute__((always_inline)) {
                               visit(slot, codec.unbox(codec.read(slot)));
                             });
  };
  const Span part = model_.elements(object).within(window);
  if (part.is_empty()) return;
  WorkStack::Cursor cursor(stack,
                           static_cast<std::ptrdiff_t>(part.size_bytes() >> codec.slot_shift()));
  if (is_snapshot || !cursor.has_room()) {
    cursor.lend([&] { for_each_target([&](Address, Ref target) { follow(target); }); });
  } else {
    for_each_target([&](Address, Ref target) { cursor.push_unless_null(target); });
  }
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void MarkWorker::scan_slice(Task slice) {
  const RefCodec codec = model_.codec<kEncoding>();
  const std::uint64_t count = std::min(slice.count(), kMarkSliceSlots);
  Span part{slice.address(), slice.address() + (count << codec.slot_shift())};
  const Task rest = slice.after(count, part.end);
  if (rest.count() != 0 && !stack.push(rest)) overflow(rest);
  if (slice.is_of_tail()) {
    const Ref object(space_.region_of(part.begin).head->bottom);
    return scan_irregular<kEncoding>(object, model_.record(object), part);
  }
  if (has_cuts) part = without_cut(part);

  const auto for_each_element = [&](auto&& visit) {
    walk_elements<kEncoding>(part,
                             [&](Address slot) { visit(slot, codec.unbox(codec.read(slot))); });
  };
  WorkStack::Cursor cursor(stack, kMarkSliceSlots);
  if (!cursor.has_room()) {
    cursor.lend([&] { for_each_element([&](Address, Ref target) { follow(target); }); });
  } else if (is_snapshot) {
    for_each_element([&, tams = tams_](Address slot, Ref target) {
      const Address at = address_or(target, slot);
      const std::uint64_t mask = std::uint64_t{at >= tams[at]} - 1;
      cursor.push_unless_null(Ref(Address(target.address().bits() & mask)));
    });
  } else {
    for_each_element([&](Address, Ref target) { cursor.push_unless_null(target); });
  }
}

// ---- The rest

std::uint64_t MarkWorker::drain(std::uint64_t budget) {
  tail_cost_ = 0;
  return with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    if (is_shared) {
      return is_snapshot ? drain<kEncoding, true, true>(budget)
                         : drain<kEncoding, false, true>(budget);
    }
    return is_snapshot ? drain<kEncoding, true, false>(budget)
                       : drain<kEncoding, false, false>(budget);
  });
}

void MarkWorker::push(Ref object) { follow(object); }

void MarkWorker::hand_over(MarkWorker& heir) {
  while (&heir != this && !stack.is_empty()) {
    const Task task = stack.pop();
    if (!heir.stack.push(task)) heir.overflow(task);
  }
}

// A filler lies there now, whose header is no slot. In a small object its words have been unmarked.
Span MarkWorker::without_cut(Span part) const {
  const Region& region = space_.region_of(part.begin);
  if (region.is_large()) return part.within(model_.elements(Ref(region.head->bottom)));
  if (!bitmap_.is_marked(part.begin)) return {part.begin, part.begin};
  return part.within(
      bitmap_.next_run({align_down(part.begin, kWordBytes), align_up(part.end, kWordBytes)}));
}

void MarkWorker::push_slices(Span elements, std::uint64_t flags) {
  for_each_slice(elements, model_.codec(), flags, [this](Task slice) {
    if (!stack.push(slice)) overflow(slice);
  });
}

void MarkWorker::scan_unmapped(Ref object, const TypeRecord& record, Span window) {
  const bool is_deferred = discovered.defer_weak_slots(object, record, window);
  walk_listed_slots(object, record, window, [&](const ObjectSlot& found) {
    if (found.role != ObjectSlot::Role::kWeak || !is_deferred) follow(model_.target(found.slot));
  });
  if (!window.contains(object.address())) return;
  // No pause is needed for code: its table keeps its shape, each write of a constant is atomic and
  // has the pre-barrier, and a marked owner is not unloaded. One whose field is still null has its
  // constants among the roots.
  if (record.role == TypeRecord::Role::kCode) {
    return OwnedCode::for_each_constant(object, [&](Slot slot) { follow(model_.target(slot)); });
  }
  if (record.role == TypeRecord::Role::kStack) return scan_stack(object);
  if (!record.trace) return;
  if (is_in_pause) return run_trace_callback(object);
  has_dropped_work |= !try_append(deferred_traces, object);
}

// Nor is a pause needed for a stack: a mutator that comes first logs it, and one that is late
// waits.
void MarkWorker::scan_stack(Ref object) {
  const auto scan = [&] {
    StackObject(object).for_each_slot(CodeOwners::kShown,
                                      [&](Slot slot) { follow(model_.target(slot)); });
  };
  is_snapshot ? StackObject(object).scan_once(snapshot_number, scan) : scan();
}

void MarkWorker::run_trace_callback(Ref object) {
  WEIR_CHECK(is_in_pause, "trace callbacks run only in pauses");
  walk_traced_slots(object, model_.record(object),
                    [this](const ObjectSlot& found) { follow(model_.target(found.slot)); });
}

// Marks the object without scanning it, and leaves that to rescan().
[[gnu::noinline]] void MarkWorker::overflow(Task task) {
  const Ref object(task.address());
  if (task.kind() == Task::kObject && !mark(object, Header::of(object))) return;
  pool_.note_overflow(task.address());
}

// It makes no slices, and an object that overflows is newly marked, so rescanning comes to an end.
void MarkWorker::rescan(const Region& region) {
  const auto scan = [this](Ref object, std::uint64_t, const Shape&) {
    for_each_slot(
        model_, object, [this](const ObjectSlot& found) { follow(model_.target(found.slot)); },
        [&](const TypeRecord& record) { scan_unmapped(object, record, Span::everything()); });
  };
  const Address bottom = region.is_large() ? region.head->bottom : region.bottom;
  bitmap_.for_each_run({bottom, tams_[bottom]}, [&](Span run) { model_.walk_objects(run, scan); });
}

}  // namespace weir::detail
