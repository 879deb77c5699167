// Uses the heap, the interpreter path and dumps.
#include <weir/code_info.h>
#include <weir/dump.h>
#include <weir/handles.h>
#include <weir/heap.h>
#include <weir/heap_options.h>
#include <weir/interpreter.h>
#include <weir/listener.h>
#include <weir/mutator.h>
#include <weir/registration.h>
#include <weir/roots.h>
#include <weir/statistics.h>
#include <weir/type.h>
#include <weir/weak_table.h>

#include "gives.h"

namespace frozen {
using namespace weir;

static_assert(kHeaderBytes == 8 && kArrayLengthOffset == 8 && kArrayDataOffset == 16);
static_assert(StressOptions::kPoisonByte == 0xdb && StressOptions::all().poison);
static_assert(std::is_same_v<Clock, std::chrono::steady_clock>);
static_assert(kMoves<Registration> && kMoves<Root> && kMoves<ConstantPool>);

// A new pure virtual function would leave one of these abstract.
struct FrozenVisitor final : SlotVisitor {
  void visit(Slot /*slot*/) override {}
};

struct FrozenSweep final : WeakSweep {
  Ref survivor(Ref object) const override { return object; }
  bool is_young_only() const override { return false; }
  bool is_young(Ref /*survivor*/) const override { return false; }
};

struct FrozenListener final : Listener {
  void on_phase_begin(Phase phase, Clock::time_point now) override {
    Listener::on_phase_begin(phase, now);
  }
  void on_phase_end(Phase phase, Clock::time_point now) override {
    Listener::on_phase_end(phase, now);
  }
  void on_pause(const PauseInfo& pause) override { Listener::on_pause(pause); }
  bool watches_objects() const override { return Listener::watches_objects(); }
  void on_allocate(Ref object, const Type& type, std::uint64_t size_bytes) override {
    Listener::on_allocate(object, type, size_bytes);
  }
  void on_move(Ref from, Ref to) override { Listener::on_move(from, to); }
  void on_free(Ref object) override { Listener::on_free(object); }
};

void use_callbacks(SlotVisitor& visitor, const WeakSweep& sweep, Ref object) {
  const FrozenVisitor own_visitor;
  const FrozenSweep own_sweep;
  const Listener plain;
  const std::unique_ptr<Listener> listener = std::make_unique<FrozenListener>();
  visitor.visit(Slot());
  gives<Ref>(sweep.survivor(object));
  gives<bool>(sweep.is_young_only());
  gives<bool>(sweep.is_young(object));
}

void use_types(Heap& heap, const Type& type) {
  gives<FieldSpec>(weir::ref("name"));
  gives<FieldSpec>(raw_ref("name"));
  gives<FieldSpec>(weak_ref("name"));
  gives<FieldSpec>(weir::data("name"));
  gives<FieldSpec>(weir::data("name", 4));

  gives<const Type&>(heap.define_type("Name", {weir::ref("name")}));
  gives<const Type&>(heap.define_type({.name = "Name"}));
  gives<const Type&>(heap.define_interface("Name"));
  gives<const Type&>(heap.define_interface("Name", {&type}));
  gives<const Type&>(heap.define_data_array("Name", 4));
  gives<const Type&>(heap.define_ref_array("Name"));
  gives<const Type&>(heap.define_ref_array("Name", &type));
  gives<const Type&>(heap.array_of(type));

  const TypeInfo& converted = type;
  gives<const TypeInfo&>(type.info());
  gives<const std::string&>(type.name());
  gives<Type::Kind>(type.kind());
  gives<bool>(type.is_array());
  gives<std::uint32_t>(type.id());
  gives<bool>(type.layout() == converted.layout);
  gives<std::uint32_t>(type.size_bytes());
  gives<Field>(type.field("name"));
  gives<std::span<const NamedField>>(type.fields());
  gives<Slot>(type.static_slot(0));
  gives<std::uint32_t>(type.static_slot_count());
  gives<const Type*>(type.super());
  gives<const Type*>(type.element_type());
  gives<bool>(type.is_subtype_of(type));
}

void use_heap_queries(const Heap& heap, Ref object) {
  gives<const VmConfig&>(heap.config());
  gives<const HeapOptions&>(heap.options());
  gives<const Type&>(heap.object_type());
  gives<const Type&>(heap.weak_ref_type());
  gives<const Type&>(heap.ephemeron_type());
  gives<const Type&>(heap.type_of(object));
  gives<std::uint64_t>(heap.size_of(object));
  gives<bool>(heap.contains(object.address()));
  gives<bool>(heap.is_young(object));
  gives<bool>(heap.is_marking());
  gives<Statistics>(heap.statistics());
  gives<std::string_view>(name_of(Collector::kThroughput));
  gives<std::string_view>(name_of(Phase::kYoung));
  gives<Collector>(parse_collector("throughput"));
}

void use_heap(Listener& listener, const CodeInfo& info) {
  const Heap by_default;
  Heap heap({.max_bytes = 1 << 20});
  gives<Registration>(heap.add_roots("name", Slot()));
  gives<Registration>(heap.add_roots("name", Slot(), 2));
  gives<Registration>(heap.add_roots("name", [](SlotVisitor&) {}));
  gives<Registration>(heap.add_weak_table([](const WeakSweep&) {}));
  gives<Registration>(heap.register_code(Address(), info));
  gives<Registration>(heap.register_code(Address(), info, ConstantPool(heap)));
  gives<Registration>(heap.add_listener(listener));
  heap.collect();
  heap.collect_young();
  heap.grow(1 << 20);
  heap.shrink();
  heap.start_marking();
  gives<bool>(heap.step_marking(1));
  heap.finish_marking();
  heap.reset_pause_max();
  heap.for_each_object([](Ref) {});
  gives<std::optional<std::string>>(heap.verify());
}

void use_roots(Heap& heap, Ref object, Value value) {
  Registration empty;
  Registration registration([] {});
  Registration moved_registration(std::move(registration));
  empty = std::move(moved_registration);
  empty.reset();

  Root zero(heap);
  Root of_value(heap, value);
  const Root of_object(heap, object);
  Root moved_root(std::move(of_value));
  zero = std::move(moved_root);
  zero.set(value);
  zero.set(object);
  gives<Value>(of_object.value());
  gives<Ref>(of_object.ref());
  gives<Slot>(of_object.slot());

  ConstantPool pool(heap);
  ConstantPool moved_pool(std::move(pool));
  pool = std::move(moved_pool);
  gives<Slot>(pool.add(value));
  gives<Slot>(pool.add(object));
}

void use_scopes(Mutator& mutator, Ref object, Value value) {
  HandleScope scope(mutator);
  gives<Handle>(scope.hold(value));
  const Handle handle = scope.hold(object);
  gives<Value>(handle.value());
  gives<Ref>(handle.ref());
  gives<Slot>(handle.slot());
  handle.set(value);
  handle.set(object);

  ShadowFrame<2> frame(mutator);
  gives<Handle>(frame[1]);
  const Pin pin(mutator, object);
  gives<Ref>(pin.ref());
  const Parked parked(mutator);
}

// Through an Interpreter, and through a Mutator, whose own functions must hide none of these.
template <class Path>
void use_interpreter_path(const Path& path, const TypeInfo& type, Ref object, Value value) {
  const Field field;
  const Slot slot = Path::field(object, field);
  gives<Thread>(path.thread());
  gives<Slot>(path.element(object, type, 0));
  gives<Value>(path.load(slot));
  gives<Value>(path.load(object, field));
  gives<Value>(path.load_acquire(slot));
  gives<Value>(path.load_weak(slot));
  const auto write = [&](auto... facts) {
    path.store(slot, value, facts...);
    path.store(object, field, value, facts...);
    path.store_null(slot, facts...);
    path.store_release(slot, value, facts...);
    path.store_owned(object, slot, value, facts...);
    gives<Value>(path.compare_and_swap(slot, value, value, facts...));
    gives<Value>(path.exchange(slot, value, facts...));
    path.copy_slots(slot, slot, 1, facts...);
    path.fill_slots(slot, 1, value, facts...);
  };
  write();
  write(kFresh);
  gives<Value>(path.box(object));
  gives<Value>(path.box(object, 2));
  gives<Ref>(path.unbox(value));
  gives<bool>(path.is_ref(value));
  gives<Ref>(path.allocate(type));
  gives<Ref>(path.allocate_array(type, 1));
  gives<Ref>(path.clone(object));
  Path::publish();
  gives<Address>(path.load_type(object));
  gives<std::uint64_t>(path.array_length(object));
  gives<std::uint64_t>(path.object_size(object));
  gives<bool>(path.is_subtype(type.descriptor, type.descriptor));
  gives<bool>(path.is_instance(object, type));
  gives<bool>(path.can_store(object, value));
  path.poll();
}

void use_const_mutator(const Mutator& mutator, const Type& type, Ref object, Value value) {
  static_assert(std::is_convertible_v<Mutator*, Interpreter*>);
  use_interpreter_path(Interpreter(mutator.heap().config(), mutator.thread()), type, object, value);
  use_interpreter_path(mutator, type, object, value);
  gives<Heap&>(mutator.heap());
  gives<const RefCodec&>(mutator.codec());
  gives<const std::string&>(mutator.name());
  mutator.store(Slot(), object);
  mutator.store(Slot(), object, kFresh);
  mutator.store(object, Field(), object);
  mutator.store(object, Field(), object, kFresh);
  gives<Ref>(mutator.load_ref(Slot()));
  gives<Ref>(mutator.load_ref(object, Field()));
  gives<Slot>(mutator.element(object, 0));
  gives<Value>(mutator.weak_get(object));
  gives<Value>(mutator.weak_payload(object));
  mutator.weak_clear(object);
  gives<Value>(mutator.ephemeron_key(object));
  gives<Value>(mutator.ephemeron_value(object));
  mutator.set_ephemeron_value(object, value);
  mutator.keep_alive(object);
}

void use_mutator(Heap& heap, const Type& type, Ref object, Value value,
                 Ref (*code)(Thread, Value)) {
  const Mutator unnamed(heap);
  Mutator mutator(heap, "name");
  gives<Mutator&>(Mutator::of(mutator.thread()));
  gives<Ref>(mutator.allocate_non_moving(type));
  gives<Ref>(mutator.allocate_non_moving(type, 1));
  gives<Ref>(mutator.allocate_sized(type, 24));
  gives<Ref>(mutator.call(code, mutator.thread(), value));
  gives<std::uint64_t>(mutator.call(Address::of(code), mutator.thread(), value));
  gives<Ref>(mutator.call<Ref>(Address::of(code), mutator.thread(), value));
  mutator.park();
  mutator.unpark();
  gives<std::uint32_t>(mutator.identity_hash(object));
  gives<std::uint8_t>(Mutator::flags(object));
  Mutator::set_flags(object, 1);
  mutator.pin(object);
  mutator.unpin(object);
  mutator.set_external_bytes(object, 1);
  gives<Ref>(mutator.make_weak(value));
  gives<Ref>(mutator.make_weak(value, object, value));
  gives<Ref>(mutator.make_queue());
  gives<Ref>(mutator.poll_queue(object));
  gives<Ref>(mutator.make_ephemeron(value, value));
  mutator.add_finalizer(object, Mutator::Finalizer([](Mutator&, Ref) {}));
  gives<std::uint64_t>(mutator.run_finalizers());
}

void use_dumps(Heap& heap, Mutator& mutator, DumpRequest& request) {
  gives<std::string_view>(name_of(DumpFormat::kRawHeap1));
  gives<DumpFormat>(parse_dump_format("rawheap1"));
  const DumpProgress progress = [](std::string_view, std::uint64_t, std::uint64_t) {};
  gives<DumpStats>(dump_heap(mutator, "file"));
  gives<DumpStats>(dump_heap(mutator, "file", {.progress = progress}));

  // Emitted code takes this function's address and calls it, so its exact type matters.
  gives<std::uint64_t (*)(Thread, DumpRequest*) noexcept>(&dump_from_code);

  StableIds ids(heap);
  gives<StableIds::Table&>(ids.table());
  const DumpOnExhaustion plain(heap, "file");
  DumpOnExhaustion dumper(heap, "file", request.options, [](const DumpRequest&) {});
  dumper.rearm();
}

}  // namespace frozen
