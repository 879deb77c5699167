// weir-tails: prints what an object with a tail costs, and an array of the same size with as many
// references, as `key=nanoseconds ...`.
#include <fmt/core.h>

#include <exception>

#include "bench/race/race.h"
#include "jit/host/host_emitter.h"
#include "stubs/builder.h"
#include "weir/heap.h"

namespace weir::bench {
namespace {

constexpr std::uint64_t kAllocations = 500'000;
constexpr std::uint64_t kSurvivors = 20'000;

struct Form {
  const char* name;
  std::vector<FieldSpec> fields;
  std::vector<FieldSpec> tail;
  std::uint64_t length;
};

// One kind of object in a heap of its own.
class Subject {
 public:
  Subject(Collector collector, const Form& form, bool is_array) : heap_({.collector = collector}) {
    const Type& tailed =
        heap_.define_type({.name = form.name, .fields = form.fields, .tail = form.tail});
    for (const auto& [name, field] : tailed.fields()) {
      if (field.is_slot) slots_.push_back(field);
    }
    for (std::uint64_t i = 0; i < form.length; ++i) {
      for (const auto& [name, field] : tailed.tail_fields()) {
        if (field.is_slot) slots_.push_back(tailed.tail(name)[i]);
      }
    }
    type_ = &tailed;
    length_ = form.length;
    if (is_array) {
      length_ = (heap_.size_of(mutator_.allocate_array(tailed, length_)) - kArrayDataOffset) / 8;
      type_ =
          slots_.empty() ? &heap_.define_data_array("Data", 8) : &heap_.define_ref_array("Refs");
    }
    loop_ = load_loop();
  }

  Nanoseconds emitted() {
    return time_per_operation(
        kAllocations, [this] { mutator_.call<void>(loop_.start(), mutator_.thread(), length_); });
  }
  Nanoseconds interpreted() {
    return time_per_operation(kAllocations, [this] {
      for (std::uint64_t i = 0; i < kAllocations; ++i) mutator_.allocate_array(*type_, length_);
    });
  }
  Nanoseconds young() {
    const Root survivors = make_graph();
    return time_per_operation(kSurvivors, [this] { heap_.collect_young(); });
  }
  Nanoseconds full() {
    const Root survivors = make_graph();
    return time_per_operation(kSurvivors, [this] { heap_.collect(); });
  }

 private:
  // Young objects that refer to earlier ones, with garbage between them.
  Root make_graph() {
    heap_.collect();
    const NoCollectScope no_collect(mutator_);
    const Ref all = mutator_.allocate_array(all_type_, kSurvivors);
    for (std::uint64_t i = 0; i < kSurvivors; ++i) {
      mutator_.allocate_array(*type_, length_);
      const Ref object = mutator_.allocate_array(*type_, length_);
      mutator_.store(mutator_.element(all, i), object);
      for (std::uint64_t back = 0; const Field& slot : slots_)
        mutator_.store(object, slot, mutator_.load(mutator_.element(all, i - std::min(i, ++back))));
    }
    return {heap_, all};
  }

  // (Thread, length)
  Code load_loop() {
    using detail::kRegisters;
    const auto gc = make_host_emitter(detail::Assembler::kAsmjit, heap_.config());
    detail::Builder& ops = gc->builder();
    const Reg length = kRegisters.scratch[1];
    const Reg count = kRegisters.scratch[2];
    const Label again = gc->new_label();
    gc->begin_function("allocate", FrameInfo::with(0, {kRegisters.thread}));
    ops.move(kRegisters.thread, kRegisters.scratch[0]);
    ops.move(count, kAllocations);
    detail::align_code(*gc, 64);
    gc->bind(again);
    gc->allocate_array(kRegisters.scratch[0], *type_, length);
    ops.sub(count, count, 1);
    ops.branch(count, detail::Cond::kNotEqual, 0, again);
    gc->leave();
    gc->end_function();
    Code code = gc->finish();
    code.attach(heap_);
    return code;
  }

  Heap heap_;
  Mutator mutator_{heap_};
  const Type& all_type_ = heap_.define_ref_array("All");
  const Type* type_ = nullptr;
  std::uint64_t length_ = 0;
  std::vector<Field> slots_;
  Code loop_;
};

void race_tails() {
  const Form forms[] = {
      {"string", {data("hash", 4)}, {data("byte", 1)}, 20},
      {"closure", {ref("code"), ref("environment")}, {ref("upvalue")}, 3},
      {"table", {ref("meta")}, {ref("key"), ref("value"), data("hash", 4)}, 8},
  };
  constexpr std::pair<const char*, Nanoseconds (Subject::*)()> kMeasures[] = {
      {"emitted", &Subject::emitted},
      {"interpreted", &Subject::interpreted},
      {"young", &Subject::young},
      {"full", &Subject::full}};
  for (const Collector collector : {Collector::kThroughput, Collector::kLowPause}) {
    for (const Form& form : forms) {
      Subject tail(collector, form, false);
      Subject array(collector, form, true);
      for (const auto& [measure, sample] : kMeasures) {
        const std::string key = fmt::format("{}_{}_{}", name_of(collector), form.name, measure);
        race({{key + "_tail", std::bind_front(sample, &tail)},
              {key + "_array", std::bind_front(sample, &array)}},
             21);
      }
    }
  }
}

}  // namespace
}  // namespace weir::bench

int main() try { weir::bench::race_tails(); } catch (const std::exception& error) {
  fmt::print(stderr, "weir-tails: {}\n", error.what());
  return 1;
}
