#include "src/runtime/runtime.h"

#include <cstddef>

#include "src/runtime/collectors.h"
#include "src/runtime/entries.h"
#include "src/runtime/options.h"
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

}  // namespace

Runtime::Runtime(HeapOptions chosen)
    : options(complete_options(std::move(chosen))),
      space(options),
      types(space.codec(), traits_of(options.collector).marks_concurrently, options.fixed_mappings),
      model(types.base(), space.codec()),
      config(describe_heap(options, space, types)),
      code(config.fingerprint()),
      allocator(lock, space),
      safepoints(lock, options.safepoint_timeout),
      threads(lock, safepoints, allocator, space.cards()),
      weak_tables(space),
      roots(space, model, types, weak_tables.stacks, weak_tables.finalizers),
      observer(lock, options.log),
      parts{options,    lock,    space, types,       model,   allocator,
            safepoints, threads, roots, weak_tables, observer},
      collector(traits_of(options.collector).make(parts)),
      slow_allocation(parts, *collector),
      code_objects(parts, types, code, slow_allocation),
      stack_objects(parts, types, code) {
  check_cleared_weak(options.cleared_weak, space.codec());
}

Runtime::~Runtime() {
  {
    const std::scoped_lock guard(lock);
    for (const ThreadRecord& thread : safepoints.threads()) {
      if (thread.mutator == nullptr) continue;
      fatal("the heap was destroyed while \"", thread.name, "\" was attached");
    }
  }
  collector->shut_down();
  weak_tables.finalizers.clear();  // which may own roots
  stack_objects.release_everything();
  code_objects.unload_everything();
  if (threads.is_in_forked_child()) return;
  if (roots.globals.taken_count() + roots.ranges.size() + roots.sources.size() +
              roots.ambiguous.ranges.size() + weak_tables.hooks.size() + exhaustion_hooks.size() +
              observer.listener_count() !=
          0 ||
      !roots.constants.is_empty() || !weak_tables.stacks.live().is_empty()) {
    fatal("the heap was destroyed before a Root, ConstantPool, Stack or Registration of it");
  }
}

ThreadRecord& Runtime::attach(std::string name, Heap& heap, Mutator& mutator) {
  std::unique_ptr<NativeStack> native_stack;
  if (options.conservative_stacks)
    native_stack = std::make_unique<NativeStack>(roots.ambiguous.words(), code);
  std::unique_lock guard(lock);
  ThreadRecord& thread = threads.attach(std::move(name), &mutator);
  stack_objects.set_up(thread.own_stack, heap, std::move(native_stack));
  thread.hides_tlab = parts.must_hide_tlabs();
  guard.unlock();
  safepoints.unpark(thread);
  return thread;
}

void Runtime::drop_constants(ConstantTable* table) noexcept {
  const std::scoped_lock guard(lock);
  roots.unroot_constants(*table);
  table->forget_weak_cells(weak_tables.weak_cells);
  delete table;
}

}  // namespace weir::detail
