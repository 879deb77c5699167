#include "src/gc/evacuator.h"

#include <cstring>

#include "src/heap/runtime.h"

namespace weir::detail {
namespace {

// Enough slots to have many fetches under way, and few enough for those to stay in the cache.
constexpr std::uint64_t kCopySliceSlots = 128;
constexpr std::uint64_t kCopyAheadBytes = 512;

// A worker that is about to lose the race for an object may be copying it while the winner, having
// kept it, updates its slots. That copy is thrown away.
[[gnu::always_inline]] inline void copy_body(Address to, Address from, std::uint64_t size_bytes) {
#if !defined(WEIR_THREAD_SANITIZER)
  if (size_bytes > 16 * kWordBytes) [[unlikely]] {
    std::memcpy((to + kHeaderBytes).as<void>(), (from + kHeaderBytes).as<void>(),
                size_bytes - kHeaderBytes);
    return;
  }
#endif
  for (std::uint64_t offset = kHeaderBytes; offset < size_bytes; offset += kWordBytes) {
    atomic_write(to + offset, atomic_read<std::uint64_t>(from + offset));
  }
}

}  // namespace

bool EvacuationShared::feeds_sets(const Region& region) const {
  const bool leaves_arrays_out = remembered.large_arrays == RememberedSets::LargeArrays::kLeftOut;
  return remembered.is_active() && !(leaves_arrays_out && region.holds_large_array(runtime.model));
}

Evacuator::Evacuator(EvacuationShared& shared)
    : stack(shared.pool, shared.runtime.options),
      model_(shared.runtime.model),
      flags_(shared.runtime.space.flags().view()),
      shared_(shared),
      space_(shared.runtime.space) {}

void Evacuator::begin(std::uint32_t tenure_age) {
  tenure_age_ = tenure_age;
  is_tracking_ = shared_.remembered.is_active();
  work = {};
}

// ---- The inner loop

[[gnu::always_inline]] inline void Evacuator::push(Task task) {
  if (!stack.push(task)) shared_.pool.note_overflow(task.address());
}

[[gnu::always_inline]] inline void Evacuator::remember_old(Address place, Ref target,
                                                           std::uint8_t flags) {
  if ((flags & region_flag::kYoung) != 0) {
    space_.cards().dirty(place);
  } else if (is_tracking_ && shared_.remembered.wants(place, target)) {
    to_remember_.add(place, target);
  }
}

template <RefEncoding kEncoding>
[[gnu::always_inline]] inline void Evacuator::visit(Address slot, bool is_old) {
  const RefCodec codec = model_.codec<kEncoding>();
  const Ref target = codec.unbox(codec.read(slot));
  if (!target) return;
  const std::uint8_t flags = flags_[target.address()];
  if ((flags & region_flag::kCollecting) != 0) {
    prefetch_object(target);
    push({is_old ? Task::kOldSlot : Task::kSlot, slot});
  } else if (is_old) {
    remember_old(slot, target, flags);
  }
}

template <RefEncoding kEncoding>
[[gnu::always_inline]] inline void Evacuator::scan(Ref object, const Shape& shape, bool is_old) {
  model_.for_each_mapped_slot<kEncoding>(
      object, shape.slot_map,
      [&](Address slot) __attribute__((always_inline)) { visit<kEncoding>(slot, is_old); });
  if (shape.rest != Shape::Rest::kNone) push_rest(object, shape);
}

template <RefEncoding kEncoding>
[[gnu::always_inline]] inline Ref Evacuator::evacuate(Ref object, std::uint8_t flags) {
  Header header = Header::of<__ATOMIC_ACQUIRE>(object);
  if (header.is_reached()) return header.destination(object);
  if ((flags & region_flag::kStays) != 0) [[unlikely]]
    return keep(object, header);

  // Find room.
  const Shape& shape = model_.shape(header);
  const std::uint64_t size_bytes = model_.size(object, header);
  bool is_old = header.age() >= tenure_age_ || (flags & region_flag::kTenured) != 0;
  Span& buffer = buffers_[is_old ? 1 : 0];
  Address to = buffer.begin;
  if (size_bytes <= buffer.size_bytes()) [[likely]] {
    buffer.begin += size_bytes;
  } else {
    bool went_old = is_old;
    to = allocate_slowly(went_old, size_bytes);
    if (!to) return keep(object, header);
    is_old = went_old;
  }

  // Copy, and then claim: whoever forwards the header first has made the real copy.
  const Ref copy(to);
  __builtin_prefetch((to + kCopyAheadBytes).as<void>(), 1);
  (is_old ? header : header.older()).write_to(copy);
  copy_body(to, object.address(), size_bytes);
  if (!is_shared) {
    Header::forwarding_to(copy).write_to(object);
  } else if (!Header::forwarding_to(copy).replace(object, header)) [[unlikely]] {
    discard_copy({to, to + size_bytes}, is_old);
    return header.destination(object);
  }

  ++work.copied_objects;
  (is_old ? work.old_copy_bytes : work.young_copy_bytes) += size_bytes;
  if ((flags & region_flag::kTenured) != 0) [[unlikely]]
    work.tenured_bytes += size_bytes;
  if (findings.reached != nullptr) [[unlikely]]
    findings.reached->emplace_back(object.address());
  scan<kEncoding>(copy, shape, is_old);
  return copy;
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void Evacuator::drain() {
  const RefCodec codec = model_.codec<kEncoding>();
  while (!stack.is_empty()) {
    stack.share();
    const Task task = stack.pop();
    const Address place = task.address();
    if (task.kind() >= Task::kSlot) [[likely]] {
      const Value value = codec.read(place);
      const Ref object(
          Address(codec.has_tags() ? value.bits() & codec.address_mask : value.bits()));
      const Ref moved = evacuate<kEncoding>(object, flags_[object.address()]);
      codec.write(place, codec.moved(value, moved));
      if (task.kind() == Task::kOldSlot) remember_old(place, moved, flags_[moved.address()]);
    } else if (task.kind() == Task::kSlice) {
      const std::uint64_t count = std::min(task.count(), kCopySliceSlots);
      const Address end = place + (count << codec.slot_shift());
      if (count != task.count()) push({Task::kSlice, end, task.count() - count});
      scan_elements<kEncoding>({place, end});
    } else {
      scan_record(Ref(place), model_.record(Ref(place)), Span::everything());
    }
  }
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void Evacuator::scan_elements(Span part) {
  const bool in_old = is_old(part.begin);
  const std::uint32_t step = model_.codec<kEncoding>().slot_bytes();
  for (Address slot = part.begin; slot < part.end; slot += step) visit<kEncoding>(slot, in_old);
}

// ---- Cards

void Evacuator::scan_cards() {
  CardFinder finder(shared_.cards, space_, model_, shared_.remembered);
  with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    while (const std::optional<CardRun> run = finder.next()) {
      work.cards_scanned += card_count(run->span);
      scan_run<kEncoding>(*run->region, run->span);
    }
  });
  work.cards_searched += finder.searched_cards();
}

// Visits only the slots that lie in the run: those of other cards may be another worker's. A
// reference within the region needs nothing.
template <RefEncoding kEncoding>
void Evacuator::scan_run(const Region& region, Span run) {
  const RefCodec codec = model_.codec<kEncoding>();
  const std::uint64_t slice_bytes = kCopySliceSlots << codec.slot_shift();
  const int region_shift = flags_.shift;
  const auto scan_slot = [&](Address slot) __attribute__((always_inline)) {
    if (leaves_region(slot, codec.unbox(codec.read(slot)), region_shift) && run.contains(slot)) {
      visit<kEncoding>(slot, true);
    }
  };
  const Address first = space_.starts().object_at(region, run.begin);
  model_.walk<0>({first, run.end}, [&](Ref object, std::uint64_t, const Shape& shape) {
    model_.for_each_mapped_slot<kEncoding>(object, shape.slot_map, scan_slot);
    if (shape.rest == Shape::Rest::kElements) {
      const Span part = model_.elements(object).within(run);
      const bool feeds_sets = shared_.feeds_sets(region);
      for (Address at = part.begin; at < part.end; at += slice_bytes) {
        scan_old_elements<kEncoding>({at, std::min(at + slice_bytes, part.end)}, feeds_sets);
        if (stack.size() >= kCopySliceSlots / 2) drain<kEncoding>();
      }
    } else if (shape.rest == Shape::Rest::kRecord) {
      scan_record(object, *shape.record, run);
    }
    if (stack.size() >= kCopySliceSlots / 2) drain<kEncoding>();
  });
}

// Few of a card's elements matter, and which cannot be guessed. So they are picked with no branch.
template <RefEncoding kEncoding>
[[gnu::noinline]] void Evacuator::scan_old_elements(Span slice, bool feeds_sets) {
  const RefCodec codec = model_.codec<kEncoding>();
  const RegionMap<std::uint8_t>::View flags = flags_;
  const RegionMap<std::uint8_t>::View tracked = shared_.remembered.tracked();
  std::array<Address, kCopySliceSlots> picked;
  std::size_t count = 0;
  const auto pick = [&](auto&& interest) {
    for (Address slot = slice.begin; slot < slice.end; slot += codec.slot_bytes()) {
      picked[count] = slot;
      count += interest(address_or(codec.unbox(codec.read(slot)), slot)) != 0 ? 1U : 0U;
    }
  };
  if (feeds_sets) {
    pick([&](Address target) { return flags[target] | tracked[target]; });
  } else {
    pick([&](Address target) { return flags[target]; });
  }
  for (const Address slot : std::span(picked.data(), count)) visit<kEncoding>(slot, true);
}

// ---- The rest

void Evacuator::drain() {
  with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() { drain<kEncoding>(); });
}

Ref Evacuator::evacuate(Ref object) {
  const std::uint8_t flags = flags_[object.address()];
  if ((flags & region_flag::kCollecting) == 0) return object;
  return with_encoding(model_.codec().encoding,
                       [&]<RefEncoding kEncoding>() { return evacuate<kEncoding>(object, flags); });
}

Ref Evacuator::update(Slot slot) {
  const Ref target = model_.target(slot);
  if (!target) return {};
  const Ref moved = evacuate(target);
  if (moved != target) model_.redirect(slot, moved);
  return moved;
}

void Evacuator::remember(Address place, Ref target) {
  if (target && is_old(place)) remember_old(place, target, flags_[target.address()]);
}

Address Evacuator::allocate_slowly(bool& is_old, std::uint64_t size_bytes) {
  if (!is_old) {
    const Address young = shared_.copy_space.allocate(Generation::kYoung, buffers_[0], size_bytes);
    if (young) return young;
    is_old = true;
    Span& old = buffers_[1];
    if (size_bytes <= old.size_bytes()) return std::exchange(old.begin, old.begin + size_bytes);
  }
  return shared_.copy_space.allocate(Generation::kOld, buffers_[1], size_bytes);
}

// Leaves an object where it is: it is pinned or large, or there is no room for a copy.
[[gnu::noinline]] Ref Evacuator::keep(Ref object, Header header) {
  if (!header.kept().replace(object, header)) return header.destination(object);
  space_.region_of(object.address()).is_kept.store(true, std::memory_order_relaxed);
  const std::uint64_t size_bytes = model_.size(object, header);
  work.kept_bytes += size_bytes;
  if ((flags_[object.address()] & region_flag::kTenured) != 0) work.tenured_bytes += size_bytes;
  if (findings.reached != nullptr) findings.reached->push_back(object);
  with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    scan<kEncoding>(object, model_.shape(header), false);
  });
  return object;
}

void Evacuator::discard_copy(Span copy, bool is_old) {
  Span& buffer = buffers_[is_old ? 1 : 0];
  const bool is_last = buffer.begin == copy.end && !buffer.is_empty() &&
                       &space_.region_of(copy.begin) == &space_.region_of(copy.end);
  if (!is_last) return write_filler(copy);
  buffer.begin = copy.begin;
}

// Scanning these at once could recurse without bound.
void Evacuator::push_rest(Ref object, const Shape& shape) {
  if (shape.rest == Shape::Rest::kRecord) return push({Task::kObject, object.address()});
  const std::uint64_t length = ObjectModel::length(object);
  for (std::uint64_t index = 0; index < length; index += Task::kMaxCount) {
    push({Task::kSlice, model_.elements(object).begin + (index << model_.codec().slot_shift()),
          std::min(length - index, Task::kMaxCount)});
  }
}

void Evacuator::scan_record(Ref object, const TypeRecord& record, Span window) {
  // The embedder has been told of its death, and may have freed what it owned.
  if (shared_.marking.is_dead(object)) return;
  for (const Field& field : record.other_slots) {
    const Slot slot = ObjectModel::slot(object, field);
    if (window.contains(slot.address)) remember(slot.address, update(slot));
  }
  if (!record.weak_slots.empty()) findings.weak_holders.push_back(object);
  if (!window.contains(object.address())) return;
  ObjectModel::for_each_traced_slot(object, record,
                                    [&](Slot slot) { remember(object.address(), update(slot)); });
}

// It pushes nothing for the object itself, so only newly reached objects can overflow again.
void Evacuator::rescan(Ref object) {
  const Shape& shape = model_.shape(object);
  const auto update_slot = [this](Slot slot, Address) {
    remember(slot.address, update(slot));
    drain();
  };
  for (std::uint64_t map = shape.slot_map; map != 0; map &= map - 1) {
    update_slot({object.address() + (std::countr_zero(map) << model_.codec().slot_shift())}, {});
  }
  if (shape.rest == Shape::Rest::kRecord) {
    scan_record(object, *shape.record, Span::everything());
    return drain();
  }
  model_.for_each_other_slot(object, shape, Span::everything(), update_slot);
}

void Evacuator::flush() {
  for (Span& buffer : buffers_) {
    if (!buffer.is_empty()) shared_.copy_space.retire(buffer);
    buffer = {};
  }
  if (to_remember_.size() == 0) return;
  const std::scoped_lock lock(shared_.remembered_mutex);
  to_remember_.move_to(shared_.remembered);
}

}  // namespace weir::detail
