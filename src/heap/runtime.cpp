#include "src/heap/runtime.h"

#include <cstddef>

#include "src/gc/coordinator.h"
#include "src/heap/entries.h"
#include "src/heap/options.h"
#include "weir/detail/message.h"

namespace weir::detail {
namespace {

VmSpec describe_heap(const HeapOptions& options, Space& space, const TypeTable& types) {
  return {
      .barrier = *options.barrier,
      .card_shift = kCardShift,
      .card_table_base = space.cards().biased_base(),
      .dirty_card = CardTable::kDirty,
      .clean_card = CardTable::kClean,
      .young_card = CardTable::kYoung,
      .region_shift = static_cast<std::uint8_t>(space.region_shift()),
      .heap_base = space.range().begin,
      .heap_bytes = space.range().size_bytes(),
      .tlab_top_offset = offsetof(ThreadBlock, tlab_top),
      .tlab_end_offset = offsetof(ThreadBlock, tlab_end),
      .poll_offset = offsetof(ThreadBlock, poll),
      .satb_active_offset = offsetof(ThreadBlock, satb_active),
      .satb_index_offset = offsetof(ThreadBlock, satb_index),
      .satb_buffer_offset = offsetof(ThreadBlock, satb_buffer),
      .card_queue_index_offset = offsetof(ThreadBlock, card_queue_index),
      .card_queue_buffer_offset = offsetof(ThreadBlock, card_queue_buffer),
      .frame_link_offset = offsetof(ThreadBlock, frame_link),
      .type_shift = Descriptor::kShift,
      .type_base = types.base(),
      .array_length_offset = kArrayLengthOffset,
      .refs = space.codec(),
      .layout_helper_offset = offsetof(Descriptor, layout),
      .super_check_offset_offset = offsetof(Descriptor, super_check_offset),
      .element_type_offset = offsetof(Descriptor, element_type),
      .secondary_supers_offset = offsetof(Descriptor, secondary_supers),
      .secondary_cache_offset = offsetof(Descriptor, secondary_cache),
      .entries = heap_entries(),
  };
}

// Empties a queue, and gives its entries. They stay valid until the next push.
std::span<const std::uint64_t> take_entries(const std::uint64_t* buffer, std::uint64_t& index) {
  const std::uint64_t first = std::exchange(index, ThreadRecord::kEmptyQueueIndex) / kWordBytes;
  return {buffer + first, buffer + ThreadRecord::kQueueEntries};
}

}  // namespace

Runtime::Runtime(HeapOptions chosen)
    : options(complete_options(std::move(chosen))),
      space(options),
      types(options, space.codec()),
      model(types.base(), space.codec()),
      config(describe_heap(options, space, types)),
      code(config.fingerprint()),
      threads(*this, lock, options.safepoint_timeout),
      allocator(space),
      roots(*this),
      observer(lock, options.log),
      collector(std::make_unique<Coordinator>(*this)) {}

Runtime::~Runtime() {
  {
    const std::scoped_lock guard(lock);
    for (const auto& thread : threads.attached()) {
      if (thread->mutator == nullptr) continue;
      fatal("the heap was destroyed while \"", thread->name, "\" was attached");
    }
  }
  collector->shut_down();
  finalizers = {};  // which may own roots
  if (roots.globals.taken_count() + roots.constants.taken_count() + roots.sources.size() +
          weak_tables.size() + exhaustion_hooks.size() + observer.listener_count() !=
      0) {
    fatal("the heap was destroyed before a Root, ConstantPool or Registration of it");
  }
}

ThreadRecord& Runtime::attach(std::string name, Mutator* mutator) {
  std::unique_lock guard(lock);
  ThreadRecord& thread = threads.attach(std::move(name), mutator);
  thread.hides_tlab = must_hide_tlabs();
  thread.satb_active = collector->cycle().is_marking() ? 1 : 0;
  guard.unlock();
  threads.unpark(thread);
  return thread;
}

void Runtime::detach(ThreadRecord& thread) {
  if (thread.state == ThreadState::kParked) threads.unpark(thread);
  thread.check_running();
  const std::scoped_lock guard(lock);
  allocator.retire_tlab(thread);
  flush_card_queue(thread);
  flush_satb_queue(thread);
  threads.detach(thread);
}

void Runtime::flush_card_queue(ThreadRecord& thread) {
  for (const std::uint64_t card : take_entries(thread.card_queue_buffer, thread.card_queue_index)) {
    space.cards().enqueue(Address(card));
  }
}

void Runtime::flush_satb_queue(ThreadRecord& thread) {
  const auto entries = take_entries(thread.satb_buffer, thread.satb_index);
  if (!entries.empty()) collector->cycle().take_in(entries);
}

void Runtime::make_walkable() {
  for (const auto& thread : threads.attached()) {
    Allocator::make_walkable(*thread);
    flush_card_queue(*thread);
    flush_satb_queue(*thread);
  }
}

bool Runtime::must_hide_tlabs() const {
  return options.stress.collect_every != 0 || observer.watches_objects();
}

void Runtime::update_tlab_visibility() {
  for (const auto& thread : threads.attached()) {
    thread->hides_tlab = must_hide_tlabs();
    if (thread->hides_tlab) thread->tlab_end = {};
  }
}

void Runtime::sweep_weak_tables(const WeakSweep& sweep) {
  finalizers.sweep(sweep);
  external_bytes.sweep(sweep);
  for (const auto& hook : weak_tables) hook(sweep);
}

}  // namespace weir::detail
