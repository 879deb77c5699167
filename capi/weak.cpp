// Weak references, ephemerons, finalizers and weak tables.
#include "capi/bridge.h"

using namespace weir::capi;

namespace weir::capi {
namespace {

weir_status reading(weir_thread* thread, weir_ref object, Value (Mutator::*read)(Ref) const,
                    weir_value* result) {
  return guarded([&] {
    *required(result, "the result") = 0;
    *result = (mutator_of(required(thread, "thread")).*read)(from_c(object)).bits();
  });
}

const WeakSweep& sweep_of(const weir_sweep* sweep) {
  return *reinterpret_cast<const WeakSweep*>(sweep);
}

}  // namespace
}  // namespace weir::capi

weir_status weir_make_weak(weir_thread* thread, weir_value referent, weir_ref queue,
                           weir_value payload, weir_ref* weak) {
  const Uncancellable uncancellable;
  return allocating(thread, weak, [&](weir::Mutator& mutator) {
    return mutator.make_weak(own_value(mutator.heap(), referent, "the referent"), from_c(queue),
                             own_value(mutator.heap(), payload, "the payload"));
  });
}

weir_status weir_weak_get(weir_thread* thread, weir_ref weak, weir_value* referent) {
  return reading(thread, weak, &weir::Mutator::weak_get, referent);
}

weir_status weir_weak_payload(weir_thread* thread, weir_ref weak, weir_value* payload) {
  return reading(thread, weak, &weir::Mutator::weak_payload, payload);
}

weir_status weir_weak_clear(weir_thread* thread, weir_ref weak) {
  return guarded([&] { mutator_of(required(thread, "thread")).weak_clear(from_c(weak)); });
}

weir_status weir_make_queue(weir_thread* thread, weir_ref* queue) {
  const Uncancellable uncancellable;
  return allocating(thread, queue, [](weir::Mutator& mutator) { return mutator.make_queue(); });
}

weir_status weir_poll_queue(weir_thread* thread, weir_ref queue, weir_ref* weak) {
  return guarded([&] {
    weir_ref& result = output(weak, "weak");
    result = to_c(mutator_of(required(thread, "thread")).poll_queue(from_c(queue)));
  });
}

weir_status weir_make_ephemeron(weir_thread* thread, weir_value key, weir_value value,
                                weir_ref* ephemeron) {
  const Uncancellable uncancellable;
  return allocating(thread, ephemeron, [&](weir::Mutator& mutator) {
    return mutator.make_ephemeron(own_value(mutator.heap(), key, "the key"),
                                  own_value(mutator.heap(), value, "the value"));
  });
}

weir_status weir_ephemeron_key(weir_thread* thread, weir_ref ephemeron, weir_value* key) {
  return reading(thread, ephemeron, &weir::Mutator::ephemeron_key, key);
}

weir_status weir_ephemeron_value(weir_thread* thread, weir_ref ephemeron, weir_value* value) {
  return reading(thread, ephemeron, &weir::Mutator::ephemeron_value, value);
}

weir_status weir_set_ephemeron_value(weir_thread* thread, weir_ref ephemeron, weir_value value) {
  return guarded([&] {
    const weir::Mutator& mutator = mutator_of(required(thread, "thread"));
    mutator.set_ephemeron_value(from_c(ephemeron), own_value(mutator.heap(), value, "the value"));
  });
}

weir_status weir_add_finalizer(weir_thread* thread, weir_ref object,
                               void (*finalizer)(void* context, weir_thread* thread,
                                                 weir_ref object),
                               void* context) {
  return guarded([&] {
    required(finalizer, "finalizer");
    mutator_of(required(thread, "thread"))
        .add_finalizer(from_c(object), [finalizer, context](weir::Mutator& runner, weir::Ref dead) {
          finalizer(context, to_c(runner), to_c(dead));
        });
  });
}

weir_status weir_run_finalizers(weir_thread* thread, uint64_t* count) {
  return guarded_wait([&] {
    const std::uint64_t run = mutator_of(required(thread, "thread")).run_finalizers();
    if (count != nullptr) *count = run;
  });
}

weir_status weir_add_weak_table(weir_heap* heap,
                                void (*sweep)(void* context, const weir_sweep* sweep),
                                void* context, weir_registration** registration) {
  return registering(heap, registration, [&](weir::Heap& owner) {
    required(sweep, "sweep");
    return owner.add_weak_table([sweep, context](const weir::WeakSweep& given) {
      sweep(context, reinterpret_cast<const weir_sweep*>(&given));
    });
  });
}

weir_ref weir_sweep_survivor(const weir_sweep* sweep, weir_ref object) {
  return infallible(__func__, [&] { return to_c(sweep_of(sweep).survivor(from_c(object))); });
}

bool weir_sweep_is_young_only(const weir_sweep* sweep) { return sweep_of(sweep).is_young_only(); }

bool weir_sweep_is_young(const weir_sweep* sweep, weir_ref survivor) {
  return sweep_of(sweep).is_young(from_c(survivor));
}
