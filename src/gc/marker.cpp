#include "src/gc/marker.h"

#include <array>
#include <limits>

#include "src/heap/runtime.h"

namespace weir::detail {
namespace {

constexpr std::uint32_t kPrefetchDepth = 64;
constexpr std::ptrdiff_t kNoRoom = std::numeric_limits<std::ptrdiff_t>::max();
constexpr std::uint64_t kMarkSliceSlots = 256;
constexpr std::uint64_t kSliceCost = 16;  // in objects

// Whether a leaf follows a branch is more than a processor can guess, so null is dealt with by
// arithmetic. Gives the address bits in which any target differs from the object.
template <RefEncoding kEncoding>
[[gnu::always_inline]] inline std::uint64_t push_targets(WorkStack::Cursor& cursor,
                                                         const ObjectModel& model, Ref object,
                                                         std::uint64_t slot_map) {
  const RefCodec codec = model.codec<kEncoding>();
  std::uint64_t differing = 0;
  model.for_each_mapped_slot<kEncoding>(
      object, slot_map, [&](Address slot) __attribute__((always_inline)) {
        const Ref target = codec.unbox(codec.read(slot));
        differing |=
            (target.address().bits() ^ object.address().bits()) & cursor.push_unless_null(target);
      });
  return differing;
}

}  // namespace

Marker::Marker(Runtime& runtime, MarkBitmap bitmap, const RegionMap<Address>& limits,
               WorkPool& pool, RememberedSets& remembered)
    : stack(pool, runtime.options),
      model_(runtime.model),
      bitmap_(bitmap),
      limits_(limits.view()),
      space_(runtime.space),
      pool_(pool),
      remembered_(remembered) {}

// ---- The inner loop

template <RefEncoding kEncoding, bool kSnapshot, bool kShared>
[[gnu::noinline]] std::uint64_t Marker::drain(std::uint64_t budget) {
  const ObjectModel model = model_;
  const MarkBitmap bitmap = bitmap_;
  const std::uint64_t region_bytes = space_.region_bytes();
  // While ephemerons wait for their keys there is never room, so that visit() sees every object.
  WorkStack::Cursor cursor(stack, findings.reached == nullptr ? Shape::kMaxMappedSlots : kNoRoom);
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
        cursor.lend([&] { visit<kEncoding>(object); });
      } else if (bitmap.mark_words(object.address(), shape.word_map, kShared)) [[likely]] {
        marked_bytes += shape.fixed_bytes;
        const WorkStack::Cursor::Place before = cursor.place();
        const std::uint64_t differing = push_targets<kEncoding>(cursor, model, object, slot_map);
        // Within a marked object's region all lies below the limit, and nothing is remembered.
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

[[gnu::always_inline]] inline void Marker::remember(Address place, Ref target) {
  if (!remembered_.wants(place, target)) return;
  is_shared ? to_remember_.add(place, target) : remembered_.add(place, target);
}

// `place` is where the reference was found, as the card table sees it.
[[gnu::always_inline]] inline void Marker::follow(Address place, Ref target) {
  if (!target) return;
  if (is_snapshot) {
    if (target.address() >= limits_[target.address()]) return;
    remember(place, target);
  }
  const Task task(Task::kObject, target.address());
  if (!stack.push(task)) overflow(task);
}

[[gnu::always_inline]] inline bool Marker::mark(Ref object, Header header) {
  const std::uint64_t size_bytes = model_.size(object, header);
  const std::uint64_t shown_bytes = size_bytes > space_.max_small_bytes() ? kWordBytes : size_bytes;
  if (!bitmap_.mark(object.address(), shown_bytes, is_shared)) return false;
  marked_bytes += size_bytes;
  if (findings.reached != nullptr) findings.reached->emplace_back(object.address());
  return true;
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void Marker::scan_mapped(Ref object, std::uint64_t slot_map) {
  const RefCodec codec = model_.codec<kEncoding>();
  model_.for_each_mapped_slot<kEncoding>(
      object, slot_map, [&](Address slot) { follow(slot, codec.unbox(codec.read(slot))); });
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void Marker::visit(Ref object) {
  const Header header = Header::of(object);
  if (!mark(object, header)) return;
  const Shape& shape = model_.shape(header);
  scan_mapped<kEncoding>(object, shape.slot_map);
  if (shape.rest != Shape::Rest::kNone) scan_rest(object, shape);
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void Marker::scan_slice(Task slice) {
  const RefCodec codec = model_.codec<kEncoding>();
  const std::uint64_t count = std::min(slice.count(), kMarkSliceSlots);
  const Span part{slice.address(), slice.address() + (count << codec.slot_shift())};
  const Task rest(Task::kSlice, part.end, slice.count() - count);
  if (rest.count() != 0 && !stack.push(rest)) overflow(rest);

  const auto for_each_element = [&](auto&& visit) {
    for (Address slot = part.begin; slot < part.end; slot += codec.slot_bytes()) {
      visit(slot, codec.unbox(codec.read(slot)));
    }
  };
  WorkStack::Cursor cursor(stack, kMarkSliceSlots);
  if (!cursor.has_room() || (is_snapshot && !space_.region_of(part.begin).is_large())) {
    cursor.lend([&] { for_each_element([&](Address slot, Ref target) { follow(slot, target); }); });
  } else if (is_snapshot) {
    // The sweep will add a large array to the remembered sets.
    for_each_element([&, limits = limits_](Address slot, Ref target) {
      const Address at = address_or(target, slot);
      const std::uint64_t mask = std::uint64_t{at >= limits[at]} - 1;
      cursor.push_unless_null(Ref(Address(target.address().bits() & mask)));
    });
  } else {
    for_each_element([&](Address, Ref target) { cursor.push_unless_null(target); });
  }
}

// ---- The rest

std::uint64_t Marker::drain(std::uint64_t budget) {
  return with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    if (is_shared) {
      return is_snapshot ? drain<kEncoding, true, true>(budget)
                         : drain<kEncoding, false, true>(budget);
    }
    return is_snapshot ? drain<kEncoding, true, false>(budget)
                       : drain<kEncoding, false, false>(budget);
  });
}

void Marker::push(Ref object) { follow(object.address(), object); }

void Marker::hand_over(Marker& heir) {
  to_remember_.move_to(remembered_);
  while (&heir != this && !stack.is_empty()) {
    const Task task = stack.pop();
    if (!heir.stack.push(task)) heir.overflow(task);
  }
}

void Marker::scan_rest(Ref object, const Shape& shape) {
  if (shape.rest == Shape::Rest::kRecord) return scan_record(object, *shape.record);
  const std::uint64_t length = ObjectModel::length(object);
  for (std::uint64_t index = 0; index < length; index += Task::kMaxCount) {
    const Task slice(Task::kSlice,
                     model_.elements(object).begin + (index << model_.codec().slot_shift()),
                     std::min(length - index, Task::kMaxCount));
    if (!stack.push(slice)) return overflow(slice);
  }
}

void Marker::scan_record(Ref object, const TypeRecord& record) {
  for (const Field& field : record.other_slots) {
    const Slot slot = ObjectModel::slot(object, field);
    follow(slot.address, model_.target(slot));
  }

  // A weak slot keeps nothing alive, but must be updated if its object is evacuated.
  for (const Field& field : record.weak_slots) {
    const Slot slot = ObjectModel::slot(object, field);
    const Ref target = model_.target(slot);
    if (is_snapshot && target) remember(slot.address, target);
  }
  if (!record.weak_slots.empty()) findings.weak_holders.push_back(object);
  if (record.trace) is_in_pause ? trace(object) : untraced.push_back(object);
}

void Marker::trace(Ref object) {
  ObjectModel::for_each_traced_slot(object, model_.record(object), [&](Slot slot) {
    follow(object.address(), model_.target(slot));
  });
}

// Marks the object without scanning it, and leaves that to rescan().
[[gnu::noinline]] void Marker::overflow(Task task) {
  const Ref object(task.address());
  if (task.kind() == Task::kObject && !mark(object, Header::of(object))) return;
  pool_.note_overflow(task.address());
}

// It makes no slices, and an object that overflows is newly marked, so rescanning comes to an end.
void Marker::rescan(const Region& region) {
  const auto scan = [this](Ref object, std::uint64_t, const Shape& shape) {
    const auto follow_slot = [this](Slot slot, Address) {
      follow(slot.address, model_.target(slot));
    };
    for (std::uint64_t map = shape.slot_map; map != 0; map &= map - 1) {
      follow_slot({object.address() + (std::countr_zero(map) << model_.codec().slot_shift())}, {});
    }
    if (shape.rest == Shape::Rest::kRecord) return scan_record(object, *shape.record);
    model_.for_each_other_slot(object, shape, Span::everything(), follow_slot);
  };
  const Address bottom = region.is_large() ? region.head->bottom : region.bottom;
  bitmap_.for_each_run({bottom, limits_[bottom]}, [&](Span run) { model_.walk(run, scan); });
}

}  // namespace weir::detail
