// Heaps: making, collecting and inspecting them.
#include <atomic>

#include "capi/bridge.h"
#include "capi/heap_options.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

// The same for every heap. Null until there has been one, and so a type.
constinit std::atomic<Address> heaps_allocation_entry;

}  // namespace

bool is_of_a_heap(const VmConfig& config) {
  return config->entries.allocate_instance.address == heaps_allocation_entry.load();
}

}  // namespace weir::capi

weir_heap::weir_heap(weir::HeapOptions options) : heap(std::move(options)), config(heap.config()) {
  heaps_allocation_entry = heap.config()->entries.allocate_instance.address;
}

weir_status weir_heap_new(const weir_heap_options* options, weir_heap** heap) {
  return guarded_wait([&] {
    weir_heap*& result = output(heap, "heap");
    result = new weir_heap(options != nullptr ? heap_options(current(options, "options"))
                                              : weir::HeapOptions());
  });
}

void weir_heap_free(weir_heap* heap) {
  const Uncancellable uncancellable;
  delete heap;
}

const weir_config* weir_heap_config(const weir_heap* heap) { return &heap->config; }

weir_status weir_heap_statistics(const weir_heap* heap, weir_statistics* statistics) {
  return guarded([&] {
    const weir::Statistics now = required(heap, "heap")->heap.statistics();
    give({.capacity_bytes = now.capacity_bytes,
          .used_bytes = now.used_bytes,
          .live_bytes = now.live_bytes,
          .allocated_bytes = now.allocated_bytes,
          .young_collections = now.young_collections,
          .full_collections = now.full_collections,
          .concurrent_cycles = now.concurrent_cycles,
          .pause_total_ns = static_cast<std::uint64_t>(now.pause_total.count()),
          .pause_max_ns = static_cast<std::uint64_t>(now.pause_max.count()),
          .ambiguous_objects = now.ambiguous_objects,
          .ambiguous_bytes = now.ambiguous_bytes,
          .max_bytes = now.max_bytes,
          .committed_bytes = now.committed_bytes,
          .external_bytes = now.external_bytes,
          .mixed_collections = now.mixed_collections,
          .failed_allocations = now.failed_allocations,
          .pauses = now.pauses,
          .pacing_holds = now.pacing_holds,
          .cards_searched = now.cards_searched,
          .cards_scanned = now.cards_scanned,
          .copied_objects = now.copied_objects,
          .copied_bytes = now.copied_bytes,
          .promoted_bytes = now.promoted_bytes,
          .regions_kept_in_place = now.regions_kept_in_place,
          .satb_entries = now.satb_entries,
          .work_stack_overflows = now.work_stack_overflows},
         statistics, "statistics");
  });
}

void weir_reset_pause_max(weir_heap* heap) {
  infallible(__func__, [&] { heap->heap.reset_pause_max(); });
}

bool weir_heap_contains(const weir_heap* heap, const void* address) {
  return heap->heap.contains(weir::Address::of(address));
}

weir_status weir_collect(weir_heap* heap) {
  return guarded_wait([&] { required(heap, "heap")->heap.collect(); });
}

weir_status weir_collect_young(weir_heap* heap) {
  return guarded_wait([&] { required(heap, "heap")->heap.collect_young(); });
}

weir_status weir_shrink(weir_heap* heap) {
  return guarded_wait([&] { required(heap, "heap")->heap.shrink(); });
}

weir_status weir_verify(weir_heap* heap) {
  return guarded_wait([&] {
    if (const auto fault = required(heap, "heap")->heap.verify()) throw weir::Error(*fault);
  });
}

weir_status weir_find_object(weir_heap* heap, const void* address, weir_ref* object) {
  return guarded_wait([&] {
    output(object, "object");
    *object = to_c(required(heap, "heap")->heap.find_object(weir::Address::of(address)));
  });
}

weir_status weir_grow(weir_heap* heap, uint64_t capacity_bytes) {
  return guarded_wait([&] { required(heap, "heap")->heap.grow(capacity_bytes); });
}

weir_status weir_for_each_object(weir_heap* heap, void (*visit)(void* context, weir_ref object),
                                 void* context) {
  return guarded_wait([&] {
    required(visit, "visit");
    required(heap, "heap")->heap.for_each_object([&](weir::Ref object) {
      visit(context, to_c(object));
    });
  });
}

weir_status weir_start_marking(weir_heap* heap) {
  return guarded_wait([&] { required(heap, "heap")->heap.start_marking(); });
}

weir_status weir_step_marking(weir_heap* heap, uint64_t objects, bool* is_done) {
  return guarded_wait([&] {
    const bool none_is_left = required(heap, "heap")->heap.step_marking(objects);
    if (is_done != nullptr) *is_done = none_is_left;
  });
}

weir_status weir_finish_marking(weir_heap* heap) {
  return guarded_wait([&] { required(heap, "heap")->heap.finish_marking(); });
}

bool weir_is_marking(const weir_heap* heap) {
  return infallible(__func__, [&] { return heap->heap.is_marking(); });
}
