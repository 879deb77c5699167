#include "weir/heap.h"

#include "src/runtime/runtime.h"
#include "weir/detail/message.h"

namespace weir {
namespace {

detail::ConcurrentMarking& concurrent_marking(detail::Runtime& runtime, std::string_view function) {
  detail::ConcurrentMarking* const marking = runtime.collector->concurrent_marking();
  if (marking == nullptr) detail::refuse(function, ": needs the low-pause collector");
  return *marking;
}

}  // namespace

Heap::Heap(HeapOptions options) : runtime_(std::make_unique<detail::Runtime>(std::move(options))) {}

Heap::~Heap() = default;

const VmConfig& Heap::config() const { return runtime_->config; }
const HeapOptions& Heap::options() const { return runtime_->options; }

// ---- Types

const Type& Heap::define_type(std::string name, std::vector<FieldSpec> fields) {
  return define_type({.name = std::move(name), .fields = std::move(fields)});
}

const Type& Heap::define_type(TypeSpec spec) {
  const std::scoped_lock guard(runtime_->lock);
  return runtime_->types.define_instance(std::move(spec));
}

const Type& Heap::define_interface(std::string name, const std::vector<const Type*>& extends) {
  const std::scoped_lock guard(runtime_->lock);
  return runtime_->types.define_interface(std::move(name), extends);
}

const Type& Heap::define_data_array(std::string name, std::uint32_t element_bytes) {
  const std::scoped_lock guard(runtime_->lock);
  return runtime_->types.define_data_array(std::move(name), element_bytes);
}

const Type& Heap::define_ref_array(std::string name, const Type* element) {
  const std::scoped_lock guard(runtime_->lock);
  return runtime_->types.define_ref_array(std::move(name),
                                          element != nullptr ? *element : object_type());
}

const Type& Heap::array_of(const Type& element) {
  const std::scoped_lock guard(runtime_->lock);
  return runtime_->types.array_of(element);
}

const Type& Heap::object_type() const { return runtime_->types.object_type(); }
const Type& Heap::weak_ref_type() const { return *runtime_->types.weak().weak_ref; }
const Type& Heap::ephemeron_type() const { return *runtime_->types.weak().ephemeron; }

// ---- Objects

const Type& Heap::type_of(Ref object) const { return *runtime_->model.record(object).type; }
std::uint64_t Heap::size_of(Ref object) const { return runtime_->model.size(object); }
bool Heap::contains(Address address) const { return runtime_->space.range().contains(address); }

bool Heap::is_young(Ref object) const {
  return contains(object.address()) && runtime_->space.is_young(object);
}

Ref Heap::find_object(Address address) {
  detail::Pause pause = runtime_->pause();
  runtime_->collector->settle_deaths(pause);
  runtime_->threads.make_walkable(pause);
  const Ref object = detail::ObjectFinder(runtime_->space, runtime_->model).find(address);
  return object && !runtime_->collector->is_dead(pause, object) ? object : Ref();
}

// ---- Roots

Registration Heap::add_roots(std::string name, Slot first, std::uint64_t count) {
  const std::uint64_t slot_bytes = runtime_->model.codec().of(first.kind).slot_bytes();
  if (count != 0 && (!first.address || first.address.bits() % slot_bytes != 0)) {
    detail::refuse("roots \"", name, "\": the first slot is null or misaligned");
  }
  if (contains(first.address)) detail::refuse("roots \"", name, "\": they lie inside the heap");
  return runtime_->enlist(runtime_->roots.ranges,
                          {{first.address, count, first.kind}, std::move(name)});
}

Registration Heap::add_roots(std::string name, std::function<void(SlotVisitor&)> trace) {
  if (!trace) detail::refuse("roots \"", name, "\": the callback is empty");
  return runtime_->enlist(runtime_->roots.sources, {std::move(name), std::move(trace)});
}

Registration Heap::add_ambiguous_roots(std::string name, Address begin, std::uint64_t size_bytes) {
  const detail::Span memory{begin, begin + size_bytes};
  if (size_bytes != 0 && (!begin || memory.is_empty()))
    detail::refuse("roots \"", name, "\": the range is null, or wraps round");
  if (!memory.within(runtime_->space.range()).is_empty())
    detail::refuse("roots \"", name, "\": they lie inside the heap");
  Registration registration =
      runtime_->enlist(runtime_->roots.ambiguous.ranges, {std::move(name), memory});
  const std::scoped_lock guard(runtime_->lock);
  runtime_->space.record_anchors();
  return registration;
}

Registration Heap::add_weak_table(std::function<void(const WeakSweep&)> sweep) {
  if (!sweep) detail::refuse("weak table: the callback is empty");
  return runtime_->enlist(runtime_->weak_tables.hooks, std::move(sweep));
}

// In both, all that can fail comes before anything is taken over.
Registration Heap::register_code(Address start, const CodeInfo& info) {
  detail::CodeRegistry& code = runtime_->code;
  // Two words, which a std::function holds without allocating.
  return Registration([&code, entry = code.add(start, info)] { code.remove(entry); });
}

Registration Heap::register_code(Address start, const CodeInfo& info, ConstantPool&& constants) {
  if (constants.heap_ != this) detail::refuse("the code's constants belong to another heap");
  if (constants.table_ == nullptr) return register_code(start, info);
  // All that can fail comes before anything is taken over.
  const auto stack_maps = std::make_shared<Registration>(register_code(start, info));
  std::function<void()> undo = [&runtime = *runtime_, stack_maps, table = constants.table_] {
    stack_maps->reset();
    runtime.drop_constants(table);
  };
  constants.table_ = nullptr;
  return Registration(std::move(undo));
}

// ---- Collecting

void Heap::collect() {
  runtime_->collect([&](detail::TimedPause& pause) {
    runtime_->collector->collect_fully(pause, detail::Compaction::kUsual, 0);
  });
}

void Heap::collect_young() {
  runtime_->collect([&](detail::TimedPause& pause) { runtime_->collector->collect_young(pause); });
}

void Heap::shrink() {
  runtime_->collect([&](detail::TimedPause& pause) {
    runtime_->collector->collect_fully(pause, detail::Compaction::kMaximal, 0);
    runtime_->space.uncommit(0);
  });
}

void Heap::grow(std::uint64_t capacity_bytes) {
  if (capacity_bytes > options().max_bytes) {
    detail::refuse("cannot grow to ", capacity_bytes, " bytes: max_bytes is ", options().max_bytes);
  }
  detail::Pause pause = runtime_->pause();
  runtime_->space.set_capacity(std::max(capacity_bytes, runtime_->space.capacity_bytes()));
}

void Heap::start_marking() {
  detail::ConcurrentMarking& marking = concurrent_marking(*runtime_, "start_marking");
  runtime_->collect([&](detail::TimedPause& pause) { marking.start_marking(pause); });
}

bool Heap::step_marking(std::uint64_t objects) {
  detail::ConcurrentMarking& marking = concurrent_marking(*runtime_, "step_marking");
  detail::Pause pause = runtime_->pause();
  pause.begin_collecting();
  const detail::NoUnwinding guard(Phase::kMark);
  return marking.step_marking(pause, objects);
}

void Heap::finish_marking() {
  detail::ConcurrentMarking& marking = concurrent_marking(*runtime_, "finish_marking");
  runtime_->collect([&](detail::TimedPause& pause) { marking.finish_marking(pause); });
}

// ---- Observing

bool Heap::is_marking() const {
  const detail::ConcurrentMarking* const marking = runtime_->collector->concurrent_marking();
  return marking != nullptr && marking->is_marking();
}

Statistics Heap::statistics() const {
  const std::scoped_lock guard(runtime_->lock);
  Statistics now = runtime_->observer.statistics;
  now.max_bytes = options().max_bytes;
  now.capacity_bytes = runtime_->space.capacity_bytes();
  now.committed_bytes = runtime_->space.committed_bytes();
  now.used_bytes = runtime_->space.used_bytes();
  now.external_bytes = runtime_->weak_tables.external_bytes();
  now.allocated_bytes = runtime_->allocator.allocated_bytes();
  runtime_->collector->add_counters(now);
  return now;
}

void Heap::reset_pause_max() {
  const std::scoped_lock guard(runtime_->lock);
  runtime_->observer.statistics.pause_max = {};
}

Registration Heap::add_listener(Listener& listener) {
  if (!listener.watches_objects()) return runtime_->observer.add(listener, false);

  // Once it is gone, the next collection shows the threads their buffers again.
  detail::Pause pause = runtime_->pause();
  Registration registration = runtime_->observer.add(listener, true);
  runtime_->parts.update_tlab_visibility(pause);
  return registration;
}

void Heap::for_each_object(const std::function<void(Ref)>& visit) {
  detail::Pause pause = runtime_->pause();
  runtime_->collector->settle_deaths(pause);
  runtime_->threads.make_walkable(pause);
  runtime_->space.for_each_used([&](const detail::Region& region) {
    if (!region.has_starts()) return;
    runtime_->model.walk_objects(region.used(), [&](Ref object, std::uint64_t,
                                                    const detail::Shape&) {
      if (!is_filler(detail::Header::of(object)) && !runtime_->collector->is_dead(pause, object))
        visit(object);
    });
  });
}

std::optional<std::string> Heap::verify() {
  detail::Pause pause = runtime_->pause();
  return runtime_->collector->find_fault(pause);
}

}  // namespace weir
