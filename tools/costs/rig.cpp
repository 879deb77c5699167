#include "tools/costs/rig.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "weir/detail/alignment.h"
#include "weir/detail/barrier_traits.h"
#include "weir/detail/message.h"

namespace weir::costs {
namespace {

using detail::align_up;

constexpr std::uint64_t kTlabBytes = 256 << 10;
constexpr std::uint64_t kQueueEntries = 512;  // as in Weir's heap
// At the heap's very start, a slot, its card and the thread would compete for one cache set.
constexpr std::uint64_t kTargetOffset = 0x19500;
// The thread's block lies in the middle of a range that every 32-bit offset stays inside, and that
// starts with the address of its Rig.
constexpr std::uint64_t kThreadReach = (std::uint64_t{1} << 31) + 4096;

// A descriptor has the config's fields, then its own display entry, then its list of interfaces.
constexpr std::int32_t kDisplayOffset = 1024;
constexpr std::int32_t kListOffset = 2048;
constexpr int kDescriptorCount = 4;
constexpr int kListLength = 4;

void* map_pages(Address wanted, std::uint64_t size_bytes) {
  const int flags =
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (wanted ? MAP_FIXED_NOREPLACE : 0);
  return mmap(wanted.as<void>(), size_bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
}

}  // namespace

std::string_view name_of(Path path) {
  constexpr std::array kNames{"same_region", "null",    "card_young", "card_dirty",
                              "card_clean",  "marking", "queue_full"};
  return kNames[static_cast<std::size_t>(path)];
}

std::vector<Path> paths_of(Barrier barrier) {
  using enum Path;
  const detail::BarrierTraits& preset = detail::traits_of(barrier);
  std::vector<Path> paths;
  if (preset.has_region_filter) paths = {kSameRegion, kNull};
  if (preset.has_fence) paths.push_back(kCardYoung);
  paths.push_back(kCardDirty);
  if (preset.card_mark != detail::CardMark::kAlways) paths.push_back(kCardClean);
  if (preset.has_satb) paths.insert(paths.end(), {kMarking, kQueueFull});
  return paths;
}

Path usual_path(Barrier barrier) {
  return detail::traits_of(barrier).has_fence ? Path::kCardYoung : Path::kCardDirty;
}

Rig::Rig(const VmSpec& spec)
    : config_(relocate(spec)),
      thread_(map_anywhere(2 * kThreadReach) + kThreadReach),
      satb_queue_(kQueueEntries),
      card_queue_(kQueueEntries) {
  *(thread_.address() - kThreadReach).as<Rig*>() = this;
  if (const OptionalOffset offset = config_->card_table_base_offset) {
    word(*offset) = config_->card_table_base.bits();
  }
  define_types();
  make_objects();
  weak_cell_ = config_->refs.box(instance_);
}

// ---- Memory

void Rig::Unmap::operator()(void* start) const { munmap(start, size_bytes); }

// Gives `wanted`, or null.
Address Rig::try_map_at(Address wanted, std::uint64_t size_bytes) {
  const auto page_bytes = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  const Address first(wanted.bits() & ~(page_bytes - 1));
  if (!first) return {};
  const std::uint64_t mapped_bytes = size_bytes + (wanted - first);
  void* const start = map_pages(first, mapped_bytes);
  if (start == MAP_FAILED) return {};
  mappings_.emplace_back(start, Unmap{mapped_bytes});
  return Address::of(start) == first ? wanted : Address();  // old kernels take it for a hint
}

Address Rig::map_anywhere(std::uint64_t size_bytes, std::uint64_t alignment) {
  void* const start = map_pages({}, size_bytes + alignment);
  if (start == MAP_FAILED) {
    throw Error(detail::concat("cannot reserve ", size_bytes, " bytes: ", std::strerror(errno)),
                Error::Kind::kSystem);
  }
  mappings_.emplace_back(start, Unmap{size_bytes + alignment});
  return Address(align_up(Address::of(start).bits(), alignment));
}

VmSpec Rig::relocate(VmSpec spec) {
  place_heap(spec);
  place_cards(spec);
  place_descriptors(spec);

  // An entry that the config lacks stays absent, so the same stubs are refused.
  const auto replace = [](Entry& entry, auto* function) {
    if (entry.address) entry = {Address::of(function), true, entry.uses_floating_point};
  };
  Entries& entries = spec.entries;
  replace(entries.satb_queue_full, &satb_queue_full);
  replace(entries.card_queue_full, &card_queue_full);
  replace(entries.allocate_instance, &allocate_instance);
  replace(entries.allocate_array, &allocate_array);
  replace(entries.clone, &clone);
  for (Entry* entry :
       {&entries.object_size, &entries.is_fresh, &entries.fail, &entries.safepoint}) {
    replace(*entry, &unexpected);
  }
  return spec;
}

void Rig::place_heap(VmSpec& spec) {
  part_bytes_ = std::max(std::uint64_t{1} << spec.region_shift, 4 * kTlabBytes);
  spec.heap_bytes = 3 * part_bytes_;
  const bool is_compressed = spec.refs.slot_bytes() == 4;
  const std::uint64_t wanted = is_compressed    ? spec.refs.base.bits() + (1 << 30)
                               : spec.heap_base ? spec.heap_base.bits()
                                                : std::uint64_t{1} << 38;
  spec.heap_base = try_map_at(Address(align_up(wanted, part_bytes_)), spec.heap_bytes);
  if (spec.heap_base) return;
  const bool needs_aligned_base = spec.refs.encoding == RefEncoding::kTagged32;
  spec.heap_base = map_anywhere(spec.heap_bytes, needs_aligned_base ? 1ULL << 32 : part_bytes_);
  if (is_compressed) spec.refs.base = spec.heap_base - (needs_aligned_base ? 0 : 4096);
}

void Rig::place_cards(VmSpec& spec) {
  const std::uint64_t first = spec.heap_base.bits() >> spec.card_shift;
  const std::uint64_t count = spec.heap_bytes >> spec.card_shift;
  if (!try_map_at(spec.card_table_base + first, count)) {
    spec.card_table_base = map_anywhere(count) - first;
  }
}

void Rig::place_descriptors(VmSpec& spec) {
  const auto [lowest, highest] = std::minmax(
      {spec.layout_helper_offset, spec.super_check_offset_offset, spec.element_type_offset,
       spec.secondary_supers_offset, spec.secondary_cache_offset, spec.secondary_length_offset,
       spec.secondary_data_offset});
  if (lowest < 0 || highest >= kDisplayOffset) {
    detail::refuse("to be timed, a config's offsets in a descriptor must be from 0 to ",
                   kDisplayOffset - 1);
  }
  descriptor_bytes_ = std::max<std::uint64_t>(4096, std::uint64_t{1} << spec.type_shift);
  const std::uint64_t size_bytes = kDescriptorCount * descriptor_bytes_;
  descriptors_ = try_map_at(spec.type_base + 256 * descriptor_bytes_, size_bytes);
  if (descriptors_) return;
  descriptors_ = map_anywhere(size_bytes);
  spec.type_base = descriptors_ - descriptor_bytes_;
}

// ---- Types and objects

TypeInfo Rig::define(int index, LayoutHelper layout, bool is_interface) {
  const VmSpec& vm = *config_;
  const Address descriptor = descriptors_ + static_cast<std::uint64_t>(index) * descriptor_bytes_;
  const TypeInfo type{descriptor, layout,
                      is_interface ? vm.secondary_cache_offset : kDisplayOffset};
  *(descriptor + vm.layout_helper_offset).as<std::int32_t>() = layout.bits();
  *(descriptor + vm.super_check_offset_offset).as<std::int32_t>() = type.super_check_offset;
  *(descriptor + vm.secondary_supers_offset).as<Address>() = descriptor + kListOffset;
  *(descriptor + kDisplayOffset).as<Address>() = descriptor;
  return type;
}

void Rig::define_types() {
  const VmSpec& vm = *config_;
  const int header_end =
      std::max(vm.type_offset + vm.type_bytes, vm.array_length_offset + vm.array_length_bytes);
  const auto header_bytes =
      static_cast<std::uint8_t>(align_up(static_cast<std::uint64_t>(std::max(16, header_end)), 8));
  const auto instance_bytes =
      static_cast<std::uint32_t>(align_up(header_bytes + 8U, vm.object_alignment));
  instance_type_ = define(0, LayoutHelper::instance(instance_bytes), false);
  array_type_ = define(1, LayoutHelper::array(true, header_bytes, vm.refs.slot_shift()), false);
  implemented_ = define(2, {}, true);
  other_ = define(3, {}, true);

  *(array_type_.descriptor + vm.element_type_offset).as<Address>() = instance_type_.descriptor;
  const Address list = instance_type_.descriptor + kListOffset;
  *(list + vm.secondary_length_offset).as<std::int32_t>() = kListLength;
  std::fill_n((list + vm.secondary_data_offset).as<Address>(), kListLength,
              implemented_.descriptor);
}

void Rig::make_objects() {
  const Interpreter path = interpreter();
  reset_tlab(config_->heap_base + kTargetOffset);
  target_ = path.allocate_array(array_type_, kArrayLength);
  source_ = path.allocate_array(array_type_, kArrayLength);
  reset_tlab(config_->heap_base + part_bytes_);
  instance_ = path.allocate(instance_type_);
  reset_tlab(config_->heap_base + 2 * part_bytes_);
}

Address Rig::first_card() const {
  const Address slot = target_.address() + first_slot_offset();
  return config_->card_table_base + (slot.bits() >> config_->card_shift);
}

Value Rig::prepare(Path path) {
  const VmSpec& vm = *config_;
  const Value far = vm.refs.box(instance_);
  for (const Ref array : {target_, source_}) {
    for (std::uint64_t i = 0; i < kArrayLength; ++i) {
      vm.refs.write(interpreter().element(array, array_type_, i).address, far);
    }
  }

  const bool is_marking = path == Path::kMarking || path == Path::kQueueFull;
  keeps_queue_full_ = path == Path::kQueueFull;
  if (has_satb(vm.barrier)) {
    *(thread_.address() + vm.satb_active_offset).as<std::uint8_t>() = is_marking ? 1 : 0;
    word(vm.satb_buffer_offset) = Address::of(satb_queue_.data()).bits();
    satb_queue_full(thread_);
  }
  if (detail::traits_of(vm.barrier).has_card_queue) {
    word(vm.card_queue_buffer_offset) = Address::of(card_queue_.data()).bits();
    card_queue_full(thread_);
  }

  const Path card_path = is_marking ? usual_path(vm.barrier) : path;
  const std::uint8_t card = card_path == Path::kCardYoung   ? vm.young_card
                            : card_path == Path::kCardDirty ? vm.dirty_card
                                                            : vm.clean_card;
  const Address table = vm.card_table_base + (vm.heap_base.bits() >> vm.card_shift);
  std::memset(table.as<void>(), card, kTlabBytes >> vm.card_shift);

  if (path == Path::kNull) return {};
  return path == Path::kSameRegion ? vm.refs.box(target_) : far;
}

// ---- The runtime. It empties a full queue or TLAB, and starts it again.

std::uint64_t& Rig::word(std::int32_t thread_offset) const {
  return *(thread_.address() + thread_offset).as<std::uint64_t>();
}

void Rig::reset_tlab(Address top) const {
  word(config_->tlab_top_offset) = top.bits();
  word(config_->tlab_end_offset) = top.bits() + kTlabBytes;
}

Rig& Rig::of(Thread thread) { return **(thread.address() - kThreadReach).as<Rig*>(); }

void Rig::satb_queue_full(Thread thread) {
  const Rig& rig = of(thread);
  rig.word(rig.config_->satb_index_offset) = rig.keeps_queue_full_ ? 0 : 8 * kQueueEntries;
}

void Rig::card_queue_full(Thread thread) {
  const Rig& rig = of(thread);
  rig.word(rig.config_->card_queue_index_offset) = 8 * kQueueEntries;
}

Ref Rig::allocate_instance(Thread thread) {
  const Rig& rig = of(thread);
  return rig.deliver(rig.with_new_tlab().allocate(rig.instance_type_));
}

Ref Rig::allocate_array(Thread thread, Address /*descriptor*/, std::uint64_t length) {
  const Rig& rig = of(thread);
  return rig.deliver(rig.with_new_tlab().allocate_array(rig.array_type_, length));
}

Ref Rig::clone(Thread thread, Ref object) {
  const Rig& rig = of(thread);
  return rig.deliver(rig.with_new_tlab().clone(object));
}

void Rig::unexpected(Thread /*thread*/) { detail::fatal("a timed stub left its intended path"); }

Interpreter Rig::with_new_tlab() const {
  reset_tlab(config_->heap_base + 2 * part_bytes_);
  return interpreter();
}

Ref Rig::deliver(Ref result) const {
  if (const OptionalOffset offset = config_->result_offset) word(*offset) = result.address().bits();
  return result;
}

}  // namespace weir::costs
