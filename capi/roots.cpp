// Roots that belong to no thread.
#include "capi/bridge.h"

using namespace weir::capi;

struct weir_root {
  weir::Root root;
};

void weir_visit(weir_visitor* visitor, weir_slot slot) {
  infallible(__func__,
             [&] { reinterpret_cast<weir::SlotVisitor*>(visitor)->visit(to_slot(slot)); });
}

weir_status weir_add_roots(weir_heap* heap, const char* name, weir_slot first, uint64_t count,
                           weir_registration** registration) {
  return registering(heap, registration, [&](weir::Heap& owner) {
    const weir::Slot slot{weir::Address::of(required(first.address, "first.address")),
                          slot_kind(first.kind)};
    return owner.add_roots(required(name, "name"), slot, count);
  });
}

weir_status weir_add_traced_roots(weir_heap* heap, const char* name,
                                  void (*trace)(void* context, weir_visitor* visitor),
                                  void* context, weir_registration** registration) {
  return registering(heap, registration, [&](weir::Heap& owner) {
    required(trace, "trace");
    return owner.add_roots(required(name, "name"), [trace, context](weir::SlotVisitor& visitor) {
      trace(context, to_c(visitor));
    });
  });
}

weir_status weir_add_ambiguous_roots(weir_heap* heap, const char* name, const void* begin,
                                     uint64_t size_bytes, weir_registration** registration) {
  return registering(heap, registration, [&](weir::Heap& owner) {
    return owner.add_ambiguous_roots(required(name, "name"), weir::Address::of(begin), size_bytes);
  });
}

void weir_registration_free(weir_registration* registration) {
  const Uncancellable uncancellable;
  delete registration;
}

weir_status weir_root_new(weir_heap* heap, weir_value value, weir_root** root) {
  return guarded([&] {
    weir_root*& result = output(root, "root");
    weir::Heap& owner = required(heap, "heap")->heap;
    result = new weir_root{weir::Root(owner, own_value(owner, value, "the root"))};
  });
}

weir_value* weir_root_cell(const weir_root* root) {
  return root->root.slot().address.as<weir_value>();
}

void weir_root_free(weir_root* root) { delete root; }
