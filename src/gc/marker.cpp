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
      max_small_bytes_(runtime.space.max_small_bytes()),
      pool_(pool),
      remembered_(remembered) {}

// ---- The inner loop

// `place` is where the reference was found, as the card table sees it.
template <bool kSnapshot>
[[gnu::always_inline]] inline void Marker::follow(Address place, Ref target) {
  if (!target) return;
  if constexpr (kSnapshot) {
    if (target.address() >= limits_[target.address()]) return;
    if ((place.bits() ^ target.address().bits()) >> limits_.shift != 0)
      remembered_.add(place, target);
  }
  const Task task(Task::kObject, target.address());
  if (!stack.push(task)) overflow(task);
}

[[gnu::always_inline]] inline bool Marker::mark(Ref object, Header header) {
  const std::uint64_t size_bytes = model_.size(object, header);
  const std::uint64_t shown_bytes = size_bytes > max_small_bytes_ ? kWordBytes : size_bytes;
  if (!bitmap_.mark(object.address(), shown_bytes, is_shared)) return false;
  marked_bytes += size_bytes;
  if (findings.reached != nullptr) [[unlikely]]
    findings.reached->emplace_back(object.address());
  return true;
}

template <RefEncoding kEncoding, bool kSnapshot>
std::uint64_t Marker::drain(std::uint64_t budget) {
  const RefCodec codec = model_.codec<kEncoding>();
  std::array<Ref, kPrefetchDepth> ring;
  std::uint32_t entered = 0;
  std::uint32_t left = 0;
  for (;;) {
    // Start fetching the next objects.
    while (entered - left < kPrefetchDepth && budget != 0 && !stack.is_empty()) {
      const Task task = stack.pop();
      --budget;
      if (task.kind() == Task::kSlice) [[unlikely]] {
        scan_slice<kEncoding, kSnapshot>(task);
        continue;
      }
      prefetch_object(Ref(task.address()));
      __builtin_prefetch(bitmap_.word(task.address()));
      ring[entered++ % kPrefetchDepth] = Ref(task.address());
    }
    if (entered == left) return budget;

    // Visit the one that has had the longest to arrive.
    const Ref object = ring[left++ % kPrefetchDepth];
    const Header header = Header::of(object);
    if (!mark(object, header)) continue;
    const Shape& shape = model_.shape(header);
    model_.for_each_mapped_slot<kEncoding>(object, shape.slot_map, [&](Address slot) {
      follow<kSnapshot>(slot, codec.unbox(codec.read(slot)));
    });
    if (shape.rest != Shape::Rest::kNone) scan_rest(object, shape);
    if constexpr (!kSnapshot) stack.share();
  }
}

template <RefEncoding kEncoding, bool kSnapshot>
[[gnu::noinline]] void Marker::scan_slice(Task slice) {
  const RefCodec codec = model_.codec<kEncoding>();
  const std::uint64_t count = std::min(slice.count(), kMarkSliceSlots);
  const Address end = slice.address() + (count << codec.slot_shift());
  const Task rest(Task::kSlice, end, slice.count() - count);
  if (rest.count() != 0 && !stack.push(rest)) overflow(rest);
  for (Address slot = slice.address(); slot < end; slot += codec.slot_bytes()) {
    follow<kSnapshot>(slot, codec.unbox(codec.read(slot)));
  }
}

// ---- The rest

std::uint64_t Marker::drain(std::uint64_t budget) {
  return with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    return is_snapshot ? drain<kEncoding, true>(budget) : drain<kEncoding, false>(budget);
  });
}

void Marker::follow(Address place, Ref target) {
  is_snapshot ? follow<true>(place, target) : follow<false>(place, target);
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
