#include "src/gc/parts/evacuation_worker.h"

#include <cstring>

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

EvacuationWorker::EvacuationWorker(const HeapOptions& options, EvacuationShared& shared)
    : stack(shared.pool, options),
      model_(shared.model),
      states_(shared.space.states()),
      shared_(shared),
      space_(shared.space) {}

void EvacuationWorker::begin(std::uint32_t tenure_age) {
  tenure_age_ = tenure_age;
  is_ranking_ = shared_.remembered.is_active();
  counts = {};
}

// ---- The inner loop

[[gnu::always_inline]] inline void EvacuationWorker::push(Task task) {
  if (!stack.push(task)) shared_.pool.note_overflow(task.address());
}

[[gnu::always_inline]] inline void EvacuationWorker::remember_old(Address place, Ref target,
                                                                  RegionState target_state) {
  if (stays_young(target_state)) {
    space_.cards().dirty(place);
  } else if (is_ranking_) {
    shared_.remembered.remember(place, target);
  }
}

template <RefEncoding kEncoding>
[[gnu::always_inline]] inline void EvacuationWorker::visit(Address slot, bool is_old) {
  const RefCodec codec = model_.codec<kEncoding>();
  const Ref target = codec.unbox(codec.read(slot));
  if (!target) return;
  const RegionState state = states_[target.address()];
  if (is_from_space(state)) {
    prefetch_object(target);
    push({is_old ? Task::kOldSlot : Task::kSlot, slot});
  } else if (is_old) {
    remember_old(slot, target, state);
  }
}

template <RefEncoding kEncoding>
[[gnu::always_inline]] inline void EvacuationWorker::scan(Ref object, const Shape& shape,
                                                          bool is_old) {
  // Scanning more than the map at once could recurse without bound.
  walk_slots<kEncoding>(
      object, shape,
      [&](Address slot) __attribute__((always_inline)) { visit<kEncoding>(slot, is_old); },
      [&](Span elements) { push_slices(elements); },
      [&](const TypeRecord&) { push({Task::kObject, object.address()}); });
}

template <RefEncoding kEncoding>
[[gnu::always_inline]] inline Ref EvacuationWorker::evacuate(Ref object, RegionState state) {
  WEIR_CHECK(is_from_space(state), "only objects in from-space are evacuated");
  Header header = Header::of<__ATOMIC_ACQUIRE>(object);
  if (header.is_reached()) return header.destination(object);
  if (state == RegionState::kFromLarge) [[unlikely]]
    return keep(object, header);

  // Find room.
  const Shape& shape = model_.shape(header);
  const std::uint64_t size_bytes = model_.size(object, header);
  bool is_old = header.age() >= tenure_age_ || state == RegionState::kFromOld;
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

  ++counts.copied_objects;
  (is_old ? counts.old_copy_bytes : counts.young_copy_bytes) += size_bytes;
  if (state == RegionState::kFromOld) [[unlikely]]
    counts.tenured_bytes += size_bytes;
  if (discovered.reached != nullptr) [[unlikely]]
    discovered.reached->add(object);
  scan<kEncoding>(copy, shape, is_old);
  return copy;
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void EvacuationWorker::drain() {
  const RefCodec codec = model_.codec<kEncoding>();
  while (!stack.is_empty()) {
    stack.share();
    const Task task = stack.pop();
    const Address place = task.address();
    if (task.kind() >= Task::kSlot) [[likely]] {
      const Value value = codec.read(place);
      const Ref object(
          Address(codec.has_tags() ? value.bits() & codec.address_mask : value.bits()));
      const Ref moved = evacuate<kEncoding>(object, states_[object.address()]);
      codec.write(place, codec.moved(value, moved));
      if (task.kind() == Task::kOldSlot) remember_old(place, moved, states_[moved.address()]);
    } else if (task.kind() == Task::kSlice) {
      const std::uint64_t count = std::min(task.count(), kCopySliceSlots);
      const Address end = place + (count << codec.slot_shift());
      if (count != task.count()) push(task.after(count, end));
      if (task.is_of_tail()) [[unlikely]] {
        const Ref object(space_.region_of(place).head->bottom);
        scan_irregular<kEncoding>(object, model_.record(object), {place, end});
      } else {
        scan_elements<kEncoding>({place, end});
      }
    } else {
      scan_irregular<kEncoding>(Ref(place));
    }
  }
}

// The tail of a large object goes in slices, which other workers may take.
template <RefEncoding kEncoding>
[[gnu::always_inline]] inline void EvacuationWorker::scan_irregular(Ref object) {
  const TypeRecord& record = model_.record(object);
  Span window = Span::everything();
  if (space_.is_large(object) && record.has_tail_slots()) {
    push_slices(model_.elements(object), Task::kOfTail);
    window.end = model_.elements(object).begin;
  }
  scan_irregular<kEncoding>(object, record, window);
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void EvacuationWorker::scan_irregular(Ref object, const TypeRecord& record,
                                                        Span window) {
  const bool in_old = is_old(object.address());
  walk_tail_map<kEncoding>(object, record, window,
                           [&](Address slot)
                               __attribute__((always_inline)) { visit<kEncoding>(slot, in_old); });
  if (record.has_unmapped_slots) scan_unmapped(object, record, window);
}

template <RefEncoding kEncoding>
[[gnu::noinline]] void EvacuationWorker::scan_elements(Span part) {
  const bool in_old = is_old(part.begin);
  walk_elements<kEncoding>(
      part, [&](Address slot) __attribute__((always_inline)) { visit<kEncoding>(slot, in_old); });
}

// ---- Cards

void EvacuationWorker::scan_cards() {
  CardFinder finder(shared_.cards, space_, model_, shared_.remembered);
  with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    while (const std::optional<CardRun> run = finder.next()) {
      counts.cards_scanned += card_count(run->span);
      scan_run<kEncoding>(*run->region, run->span);
    }
  });
  counts.cards_searched += finder.searched_cards();
}

// Visits only the slots that lie in the run: those of other cards may be another worker's. A
// reference within the region needs nothing.
template <RefEncoding kEncoding>
void EvacuationWorker::scan_run(const Region& region, Span run) {
  const RefCodec codec = model_.codec<kEncoding>();
  const int region_shift = states_.shift;
  const auto scan_slot = [&](Address slot) __attribute__((always_inline)) {
    if (leaves_region(slot, codec.unbox(codec.read(slot)), region_shift) && run.contains(slot)) {
      visit<kEncoding>(slot, true);
    }
  };
  const Address first = space_.starts().object_at(region, run.begin);
  const auto scan_array = [&](Span elements) {
    const Span part = elements.within(run);
    for (Address at = align_down(part.begin, kCardBytes); at < part.end; at += kCardBytes) {
      scan_old_elements<kEncoding>(Span{at, at + kCardBytes}.within(part));
      if (stack.size() >= kCopySliceSlots / 2) drain<kEncoding>();
    }
  };
  model_.walk_objects<0>({first, run.end}, [&](Ref object, std::uint64_t, const Shape& shape) {
    walk_slots<kEncoding>(object, shape, scan_slot, scan_array, [&](const TypeRecord& record) {
      scan_irregular<kEncoding>(object, record, run);
    });
    if (stack.size() >= kCopySliceSlots / 2) drain<kEncoding>();
  });
}

// Few of a card's elements matter, and which cannot be guessed. So they are picked with no branch.
template <RefEncoding kEncoding>
[[gnu::noinline]] void EvacuationWorker::scan_old_elements(Span part) {
  const RefCodec codec = model_.codec<kEncoding>();
  const RegionMap<RegionState>::View states = states_;
  std::array<Address, kCardBytes / sizeof(std::uint32_t)> picked;
  std::size_t count = 0;
  const auto pick = [&](auto&& note) {
    walk_elements<kEncoding>(part, [&](Address slot) __attribute__((always_inline)) {
      const Address target = address_or(codec.unbox(codec.read(slot)), slot);
      picked[count] = slot;
      count += states[target] != RegionState::kOld ? 1U : 0U;
      note(target);
    });
  };
  if (is_ranking_) {
    const RegionMap<Rank>::View ranks{shared_.remembered.region_ranks().biased, states.shift};
    std::size_t highest = 0;
    pick([&](Address target) { highest = std::max(highest, number_of(ranks[target])); });
    shared_.remembered.raise(part.begin, rank_numbered(highest));
  } else {
    pick([](Address) {});
  }
  for (const Address slot : std::span(picked.data(), count)) visit<kEncoding>(slot, true);
}

// ---- The rest

void EvacuationWorker::drain() {
  with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() { drain<kEncoding>(); });
}

Ref EvacuationWorker::evacuate(Ref object) {
  const RegionState state = states_[object.address()];
  if (!is_from_space(state)) return object;
  return with_encoding(model_.codec().encoding,
                       [&]<RefEncoding kEncoding>() { return evacuate<kEncoding>(object, state); });
}

Ref EvacuationWorker::update(Slot slot) {
  const Ref target = model_.target(slot);
  if (!target) return {};
  const Ref moved = evacuate(target);
  if (moved != target) model_.redirect(slot, moved);
  return moved;
}

void EvacuationWorker::remember(Address place, Ref target) {
  if (target && is_old(place)) remember_old(place, target, states_[target.address()]);
}

Address EvacuationWorker::allocate_slowly(bool& is_old, std::uint64_t size_bytes) {
  if (!is_old) {
    const Address young = shared_.copy_space.allocate(Generation::kYoung, buffers_[0], size_bytes);
    if (young) return young;
    is_old = true;
    Span& old = buffers_[1];
    if (size_bytes <= old.size_bytes()) return std::exchange(old.begin, old.begin + size_bytes);
  }
  return shared_.copy_space.allocate(Generation::kOld, buffers_[1], size_bytes);
}

// Leaves an object where it is: it is large, or there is no room for a copy.
[[gnu::noinline]] Ref EvacuationWorker::keep(Ref object, Header header) {
  if (!header.kept().replace(object, header)) return header.destination(object);
  shared_.has_kept[object.address()].store(true, std::memory_order_relaxed);
  scan_kept(object, header);
  return object;
}

void EvacuationWorker::pin(Ref object) {
  const Header header = Header::of(object);
  header.kept().write_to(object);
  scan_kept(object, header);
}

void EvacuationWorker::scan_kept(Ref object, Header header) {
  const std::uint64_t size_bytes = model_.size(object, header);
  counts.kept_bytes += size_bytes;
  if (states_[object.address()] == RegionState::kFromOld) counts.tenured_bytes += size_bytes;
  if (discovered.reached != nullptr) discovered.reached->add(object);
  with_encoding(model_.codec().encoding, [&]<RefEncoding kEncoding>() {
    scan<kEncoding>(object, model_.shape(header), false);
  });
}

void EvacuationWorker::discard_copy(Span copy, bool is_old) {
  Span& buffer = buffers_[is_old ? 1 : 0];
  const bool is_last = buffer.begin == copy.end && !buffer.is_empty() &&
                       &space_.region_of(copy.begin) == &space_.region_of(copy.end);
  if (!is_last) return write_filler(copy);
  buffer.begin = copy.begin;
}

void EvacuationWorker::push_slices(Span elements, std::uint64_t flags) {
  for_each_slice(elements, model_.codec(), flags, [this](Task slice) { push(slice); });
}

void EvacuationWorker::scan_unmapped(Ref object, const TypeRecord& record, Span window) {
  if (shared_.marker.is_off_limits(object)) return;
  if (record.role == TypeRecord::Role::kStack) {
    if (window.contains(object.address())) scan_stack(object);
    return;
  }
  const bool is_deferred = discovered.defer_weak_slots(object, record, window);
  walk_unmapped_slots(object, record, window, [&](const ObjectSlot& found) {
    if (found.role != ObjectSlot::Role::kWeak || !is_deferred)
      remember(found.place, update(found.slot));
  });
}

// A settled stack is old, so a young collection has come here by a card that a neighbour dirtied.
// But that card may have lost its rank.
void EvacuationWorker::scan_stack(Ref object) {
  const StackObject stack(object);
  if (shared_.is_young_only && !is_ranking_ && stack.is_settled().load(std::memory_order_relaxed))
    return;
  bool is_settled = is_old(object.address());
  stack.for_each_slot(CodeOwners::kShown, [&](Slot slot) {
    const Ref target = update(slot);
    remember(object.address(), target);
    is_settled = is_settled && (!target || is_old(target.address()));
  });
  stack.is_settled().store(is_settled, std::memory_order_relaxed);
}

// It pushes nothing for the object itself, so only newly reached objects can overflow again.
void EvacuationWorker::rescan(Ref object) {
  for_each_slot(
      model_, object,
      [this](const ObjectSlot& found) {
        remember(found.place, update(found.slot));
        drain();
      },
      [&](const TypeRecord& record) {
        scan_unmapped(object, record, Span::everything());
        drain();
      });
}

void EvacuationWorker::flush() {
  for (Span& buffer : buffers_) {
    if (!buffer.is_empty()) shared_.copy_space.retire(buffer);
    buffer = {};
  }
}

}  // namespace weir::detail
