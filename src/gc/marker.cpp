#include "src/gc/marker.h"

#include <array>

#include "src/heap/runtime.h"

namespace weir::detail {
namespace {

constexpr std::uint32_t kPrefetchDepth = 32;
constexpr std::uint64_t kMarkSliceSlots = 256;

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

// Whether a leaf follows a branch is more than a processor can guess, so null is dealt with by
// arithmetic. The one branch is for a snapshot's references into other regions: within the region
// of a marked object, all lies below the limit, and nothing has to be remembered.
template <Marker::Mode kMode>
[[gnu::always_inline]] inline void Marker::follow(WorkStack::Cursor& cursor, Address slot,
                                                  Ref target) {
  bool is_wanted = static_cast<bool>(target);
  if (kMode == Mode::kSnapshot && leaves_region(slot, target, limits_.shift)) {
    is_wanted = cross(slot, target);
  }
  cursor.push_if(is_wanted, {Task::kObject, target.address()});
}

template <RefEncoding kEncoding, Marker::Mode kMode>
[[gnu::noinline]] std::uint64_t Marker::drain(std::uint64_t budget) {
  const ObjectModel model = model_;
  const RefCodec codec = model.codec<kEncoding>();
  const MarkBitmap bitmap = bitmap_;
  WorkStack::Cursor cursor(stack, Shape::kMaxMappedSlots);
  std::array<Ref, kPrefetchDepth> ring;
  std::uint64_t entered = 0;
  std::uint64_t new_bytes = 0;
  for (std::uint64_t left = 0;; ++left) {
    // Start fetching the next objects.
    while (entered - left < kPrefetchDepth && !cursor.is_empty() && entered < budget) {
      const Task task = cursor.pop();
      if (task.kind() != Task::kObject) [[unlikely]] {
        cursor.lend([&] { scan_slice<kEncoding>(task); });
        --budget;
        continue;
      }
      prefetch_object(task.object());
      __builtin_prefetch(bitmap.word(task.object().address()));
      ring[entered++ % kPrefetchDepth] = task.object();
    }
    if (entered == left) break;

    // Visit the one that has had the longest to arrive.
    const Ref object = ring[left % kPrefetchDepth];
    const Shape& shape = model.shape(object);
    const std::uint64_t slot_map = shape.slot_map;
    if (kMode == Mode::kCareful || shape.word_map == 0 || !cursor.has_room()) [[unlikely]] {
      cursor.lend([&] { visit<kEncoding>(object); });
    } else if (bitmap.mark_words(object.address(), shape.word_map, kMode == Mode::kShared)) {
      new_bytes += shape.fixed_bytes;
      model.for_each_mapped_slot<kEncoding>(
          object, slot_map, [&](Address slot) __attribute__((always_inline)) {
            follow<kMode>(cursor, slot, codec.unbox(codec.read(slot)));
          });
    }
    if (kMode == Mode::kShared && pool_.is_hungry()) [[unlikely]]
      cursor.lend([&] { stack.share(); });
  }
  marked_bytes += new_bytes;
  return budget - entered;
}

// ---- Arrays, and other objects that the inner loop leaves aside

// For a snapshot's reference into another region. False if the target came later.
[[gnu::always_inline]] inline bool Marker::cross(Address place, Ref target) {
  if (target.address() >= limits_[target.address()]) return false;
  remembered_.add(place, target);
  return true;
}

// `place` is where the reference was found, as the card table sees it.
[[gnu::always_inline]] inline void Marker::follow(Address place, Ref target) {
  if (!target) return;
  if (is_snapshot) {
    if (target.address() >= limits_[target.address()]) return;
    if (remembered_.wants(place, target)) remembered_.add(place, target);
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
[[gnu::noinline]] void Marker::visit(Ref object) {
  const Header header = Header::of(object);
  if (!mark(object, header)) return;
  const RefCodec codec = model_.codec<kEncoding>();
  const Shape& shape = model_.shape(header);
  model_.for_each_mapped_slot<kEncoding>(
      object, shape.slot_map, [&](Address slot) { follow(slot, codec.unbox(codec.read(slot))); });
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
  if (!cursor.has_room()) {
    cursor.lend([&] { for_each_element([&](Address slot, Ref target) { follow(slot, target); }); });
  } else if (!is_snapshot) {
    for_each_element([&](Address slot, Ref target) { follow<Mode::kAlone>(cursor, slot, target); });
  } else if (!space_.region_of(part.begin).is_large()) {
    for_each_element(
        [&](Address slot, Ref target) { follow<Mode::kSnapshot>(cursor, slot, target); });
  } else {
    // The sweep will add a large array to the remembered sets.
    const RegionMap<Address>::View limits = limits_;
    for_each_element([&](Address slot, Ref target) {
      const Address at = address_or(target, slot);
      cursor.push_if(static_cast<bool>(std::uint32_t{at != slot} & std::uint32_t{at < limits[at]}),
                     {Task::kObject, at});
    });
  }
}

// ---- The rest

std::uint64_t Marker::drain(std::uint64_t budget) {
  return with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    if (findings.reached != nullptr) return drain<kEncoding, Mode::kCareful>(budget);
    if (is_snapshot) return drain<kEncoding, Mode::kSnapshot>(budget);
    return is_shared ? drain<kEncoding, Mode::kShared>(budget)
                     : drain<kEncoding, Mode::kAlone>(budget);
  });
}

void Marker::push(Ref object) { follow(object.address(), object); }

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
    if (is_snapshot && target && remembered_.wants(slot.address, target)) {
      remembered_.add(slot.address, target);
    }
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
