#include "verify/sandbox/sandbox.h"

#include <algorithm>
#include <cstring>

#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

constexpr int kSiteCount = 200;
constexpr std::uint64_t kMinHeapBytes = 64 << 10;

// Places that are usually free, so that a seed gives the same addresses in every run. The high ones
// lie above AddressSanitizer's shadow, and the low ones below it.
Address low_site(int index) { return Address(0x1000'0000 + 0x90'0000 * std::uint64_t(index)); }
Address site(int index) {
  if (index >= kSiteCount / 2) return low_site(index - kSiteCount / 2);
  return Address(0x2000'0000'0000 + 0x80'0000'0000 * std::uint64_t(index));
}

[[noreturn]] void no_room_for(std::string_view what) {
  throw Error(detail::concat("the checker finds no free address for ", what), Error::Kind::kSystem);
}

Span part(std::int64_t offset, std::uint64_t size_bytes = 8) {
  return {Address() + offset, size_bytes};
}

// The lowest offset, from `first` on, at which `size_bytes` overlap none of `parts`.
std::int32_t free_offset(const std::vector<Span>& parts, std::int32_t first,
                         std::uint64_t size_bytes) {
  for (std::int32_t offset = first;; offset += 8) {
    const Span wanted = part(offset, size_bytes);
    const auto overlaps = [&](Span other) {
      return other.contains(wanted.begin) || wanted.contains(other.begin);
    };
    if (std::ranges::none_of(parts, overlaps)) return offset;
  }
}

std::vector<Span> descriptor_fields(const VmSpec& spec) {
  return {part(spec.layout_helper_offset, 4), part(spec.super_check_offset_offset, 4),
          part(spec.element_type_offset), part(spec.secondary_supers_offset),
          part(spec.secondary_cache_offset)};
}

}  // namespace

std::uint32_t header_bytes_of(const VmSpec& spec, bool of_array) {
  const int length_end = of_array ? spec.array_length_offset + spec.array_length_bytes : 0;
  return static_cast<std::uint32_t>(std::max({8, spec.type_offset + spec.type_bytes, length_end}));
}

Sandbox::Sandbox(const VmSpec& spec, WindowAt window_at, const Machine& machine) : spec_(spec) {
  place_heap(window_at);
  place_cards();
  place_native(window_at);
  place_types();
  place_thread();
  satb_buffer = {place({part(0, kQueueBytes)}), kQueueBytes};
  card_buffer = {place({part(0, kQueueBytes)}), kQueueBytes};

  // A slot outside the heap has no card.
  arena.guard(card_of(native.begin));
  arena.seal();

  for (int i = 0; const EntryInfo& info : kEntryInfos) {
    Address& address = (spec_.entries.*info.entry).address;
    if (address || !info.is_optional) address = machine.gate(i);
    ++i;
  }
  config_.emplace(spec_);
}

Span Sandbox::cards() const {
  const Address first = card_of(window.begin);
  return {first, card_of(window.end() - 1) + 1 - first};
}

TypeInfo Sandbox::type(LayoutHelper layout, bool is_secondary) const {
  return {supertype, layout, is_secondary ? spec_.secondary_cache_offset : display_offset};
}

Address Sandbox::place(const std::vector<Span>& parts) {
  while (next_site_ < kSiteCount) {
    // Halfway between two sites of heaps and types, with room for negative offsets.
    const Address base = site(next_site_) + (next_site_ < kSiteCount / 2 ? 1ULL << 38 : 1 << 22);
    ++next_site_;
    const auto claim = [&](Span one) {
      return arena.claim(base + one.begin.bits(), one.size_bytes);
    };
    if (std::ranges::all_of(parts, claim)) return base;
  }
  no_room_for("the thread block and its buffers");
}

// ---- The heap and its cards

bool Sandbox::try_heap(Span range, WindowAt window_at) {
  const std::uint64_t region_bytes = 1ULL << std::max<int>(spec_.region_shift, 12);
  Address begin(align_up(range.begin.bits(), 256));
  if (window_at == WindowAt::kHeapEnd) {
    begin = Address(align_down((range.end() - kWindowBytes).bits(), 256));
  } else if (window_at == WindowAt::kRegionBorder) {
    const Address border(align_up((range.begin + kWindowBytes).bits(), region_bytes));
    begin =
        range.contains(border + kWindowBytes) ? border - kWindowBytes / 2 : begin + kWindowBytes;
  }
  heap = range;
  window = {begin, kWindowBytes};
  return arena.claim(window.begin, window.size_bytes);
}

void Sandbox::place_heap(WindowAt window_at) {
  const bool is_compressed = spec_.refs.slot_bytes() == 4;
  const std::uint64_t reach = 1ULL << (is_compressed ? 32 + spec_.refs.shift : 47);
  const bool is_known = spec_.heap_bytes != 0;

  // As the config has it; or, if it does not say, far enough up for a card table at a base of zero.
  std::uint64_t wanted_bytes = is_known ? spec_.heap_bytes : 16ULL << spec_.region_shift;
  const std::uint64_t lead_bytes = is_known ? spec_.heap_base - spec_.refs.base : 1 << 30;
  const auto try_at = [&](Address begin, Address refs_base) {
    const std::uint64_t lead = begin - refs_base;
    if (lead > reach - kMinHeapBytes) return false;
    const std::uint64_t size_bytes = std::clamp(wanted_bytes, kMinHeapBytes, reach - lead);
    if (!try_heap({begin, size_bytes}, window_at)) return false;
    spec_.refs.base = refs_base;
    if (is_known) std::tie(spec_.heap_base, spec_.heap_bytes) = std::pair(begin, size_bytes);
    return true;
  };
  if ((is_known || is_compressed) && try_at(spec_.refs.base + lead_bytes, spec_.refs.base)) return;

  // Elsewhere. A compression base moves along, unless it is zero; then the heap must lie low, and
  // may have to shrink to end below a sanitizer's shadow.
  const std::uint64_t lead = align_down(std::min(lead_bytes, reach / 2), 256);
  for (; wanted_bytes != 0; wanted_bytes = align_down(wanted_bytes / 2, 4096)) {
    for (int i = 0; i < kSiteCount; ++i) {
      // The base of tagged32 slots is a multiple of their reach.
      const bool is_aligned = spec_.refs.encoding == RefEncoding::kTagged32;
      const Address base(is_aligned ? align_down(site(i).bits(), reach) : site(i).bits() - lead);
      if (spec_.refs.base ? try_at(base + lead, base) : try_at(site(i), Address())) return;
    }
  }
  no_room_for("the heap");
}

void Sandbox::place_cards() {
  const auto try_base = [this](Address base) {
    card_base = base;
    // The cards' pages are filled and protected whole, so they must hold nothing else.
    constexpr std::uint64_t kMargin = 128 << 10;
    const Span around{window.begin - kMargin, window.size_bytes + 2 * kMargin};
    if (around.contains(cards().begin)) return false;
    return arena.claim(cards().begin, cards().size_bytes);
  };
  // First as it is, then as another displacement, then anywhere. A base that code must load from
  // the thread is never zero, or forgetting it would do no harm.
  const bool is_hidden = spec_.card_table_base_offset && !spec_.card_table_base;
  const Address wanted = is_hidden ? low_site(0) : spec_.card_table_base;
  const bool is_short = wanted.bits() + (1ULL << 31) < 1ULL << 32;
  bool found = try_base(wanted);
  for (int i = 0; is_short && !found && i < 8; ++i) found = try_base(low_site(8 * i + 1));
  for (int i = 0; !found && i < kSiteCount; ++i) {
    found = try_base(site(i) + (1 << 21) - (window.begin.bits() >> spec_.card_shift));
  }
  if (!found) no_room_for("the card table");

  spec_.card_table_base = card_base;
  arena.fill_pages(cards().begin, cards().size_bytes, spec_.clean_card);
}

// Next to the window if that is at an edge, so that a bounds test is met from both sides.
void Sandbox::place_native(WindowAt window_at) {
  const Address beside = window_at == WindowAt::kHeapStart
                             ? Address(align_down(heap.begin.bits(), 8)) - kNativeBytes
                             : Address(align_up(heap.end().bits(), 8));
  native = {beside, kNativeBytes};
  if (window_at != WindowAt::kRegionBorder && arena.claim(beside, kNativeBytes)) return;
  do {
    native.begin = place({part(0, kNativeBytes)});
  } while (heap.contains(native.begin) && spec_.heap_bytes != 0);
}

// ---- The thread block

void Sandbox::place_thread() {
  std::vector<Span> fields{part(spec_.tlab_top_offset), part(spec_.tlab_end_offset),
                           part(spec_.poll_offset)};
  const auto add = [&](OptionalOffset offset, std::uint64_t size_bytes = 8) {
    if (offset) fields.push_back(part(*offset, size_bytes));
  };
  if (has_satb(spec_.barrier)) {
    add(spec_.satb_active_offset, 1);
    add(spec_.satb_index_offset);
    add(spec_.satb_buffer_offset);
  }
  if (detail::traits_of(spec_.barrier).has_card_queue) {
    add(spec_.card_queue_index_offset);
    add(spec_.card_queue_buffer_offset);
  }
  for (const OptionalOffset offset :
       {spec_.card_table_base_offset, spec_.frame_link_offset, spec_.anchor_sp_offset,
        spec_.anchor_pc_offset, spec_.anchor_fp_offset, spec_.result_offset}) {
    add(offset);
  }
  probe_offset = free_offset(fields, spec_.tlab_top_offset, kProbeCount);
  add(probe_offset, kProbeCount);
  thread = Thread(place(fields));

  // The fields that are the same in every case. The frame link keeps its noise.
  const auto set = [this](OptionalOffset offset, Address value) {
    if (offset) *(thread.address() + *offset).as<Address>() = value;
  };
  set(spec_.card_table_base_offset, card_base);
  for (const OptionalOffset offset : {spec_.anchor_sp_offset, spec_.anchor_pc_offset,
                                      spec_.anchor_fp_offset, spec_.result_offset}) {
    set(offset, Address());
  }
  std::memset((thread.address() + probe_offset).as<void>(), 0, kProbeCount);
}

// ---- Types

bool Sandbox::try_types(Address first, std::uint64_t stride) {
  std::vector<Span> fields = descriptor_fields(spec_);
  fields.push_back(part(display_offset));
  for (Address* type : {&other_type, &subtype, &supertype, &array_type}) {
    *type = first;
    first += stride;
    for (const Span field : fields) {
      const Address at = *type + field.begin.bits();
      if (window.contains(at) || native.contains(at) || cards().contains(at)) return false;
      if (!arena.claim(at, field.size_bytes)) return false;
    }
  }
  return true;
}

void Sandbox::place_types() {
  const std::vector<Span> fields = descriptor_fields(spec_);
  display_offset = free_offset(fields, spec_.secondary_cache_offset, 8);
  std::int64_t low = display_offset;
  std::int64_t high = display_offset + 8;
  for (const Span field : fields) {
    low = std::min(low, static_cast<std::int64_t>(field.begin.bits()));
    high = std::max(high, static_cast<std::int64_t>(field.end().bits()));
  }
  const std::uint64_t step = 1ULL << std::max<int>(spec_.type_shift, 3);
  const std::uint64_t stride = align_up(static_cast<std::uint64_t>(high - low), step);

  // A type word reaches this far from the base.
  const int reach_shift = 8 * spec_.type_bytes - spec_.type_bit_offset + spec_.type_shift;
  const std::uint64_t reach = 1ULL << std::min(reach_shift, 46);
  if (reach < 4 * stride) {
    detail::refuse("type_bit_offset: the checker needs a type word that can tell four types apart");
  }

  secondary_list = place({part(spec_.secondary_length_offset, 4),
                          part(spec_.secondary_data_offset - 8, 8 * (kMaxSecondaries + 2))});

  // Prefer words with their top bit set, which show a sign extension or a narrow immediate.
  const std::uint64_t room = reach - 4 * stride;
  for (int i = 0; i < 32; ++i) {
    const std::uint64_t distance = align_down(room / 7 * 6 >> i, step);
    if (try_types(spec_.type_base + distance, stride)) return;
  }
  for (int i = 0; i < kSiteCount; ++i) {
    const Address first = site(i) + (i < kSiteCount / 2 ? 1ULL << 37 : 1 << 20);
    spec_.type_base = first - align_down(std::min<std::uint64_t>(room / 7 * 6, 1ULL << 40), step);
    if (try_types(first, stride)) return;
  }
  no_room_for("the types");
}

}  // namespace weir::testing
