// Each stub inline in an emitted loop. Stores and allocation also run in the same loop compiled by
// the C++ compiler: with constants that it folds, with constants that it loads, and in each form of
// the interpreter path.
#include <algorithm>
#include <optional>

#include "bench/micro/micro.h"
#include "bench/micro/plain_barriers.h"
#include "tools/costs/cases.h"
#include "weir/detail/dispatcher.h"

namespace weir::micro {
namespace {

using costs::Case;
using costs::Path;
using costs::Rig;
using std::uint64_t;

constexpr uint64_t kLaps = 1024;
constexpr VmSpec kFolded{};
constexpr std::int32_t kSlotOffset = 16;
constexpr plain::Shape kFoldedShape{.header = 1, .size_bytes = 24};

// The rig supplies the entries, which make the same promises as those of Weir's heap. The layout is
// that heap's too.
VmSpec spec_for(Barrier barrier) {
  VmSpec spec = detail::with_heap_layout({.barrier = barrier});
  Entries& entries = spec.entries;
  for (Entry* entry :
       {&entries.satb_queue_full, &entries.card_queue_full, &entries.allocate_instance,
        &entries.allocate_array, &entries.clone, &entries.safepoint}) {
    entry->address = Address(1);
  }
  entries.satb_queue_full.uses_floating_point = false;
  entries.card_queue_full.uses_floating_point = false;
  return spec;
}

// Adds a case that times `loop(laps)`, where `loop` is what `make_loop(rig, timed)` gives.
void add_loop(const std::string& name, Barrier barrier, const std::string& case_name,
              auto make_loop) {
  add(name, [=](benchmark::State& state) {
    Rig rig(spec_for(barrier));
    if (rig.config()->card_table_base != kFolded.card_table_base) {
      return state.SkipWithError("there is no room for a card table with base 0");
    }
    const std::vector<Case> cases = costs::cases_of(rig);
    const Case& timed = *std::ranges::find(cases, case_name, &Case::name);
    const auto loop = make_loop(rig, timed);
    rig.prepare(timed.path);
    while (state.KeepRunningBatch(kLaps * costs::kUnroll)) loop();
  });
}

void add_emitted(const std::string& name, Barrier barrier, const std::string& case_name) {
  add_loop(name, barrier, case_name, [](Rig& rig, const Case& timed) {
    return [loop = costs::EmittedLoop(rig, timed)] { loop.run(kLaps); };
  });
}

// The compiler must treat each operation as if its operands and all memory were new, as they are
// between two stores of a real program.
template <bool kCleansCard, class Operation>
[[gnu::noinline, gnu::flatten]] void repeat(const Rig& rig, const Case& timed,
                                            const Operation& given) {
  const Operation operation = given;  // a local, which no store can be taken to change
  const Thread thread = rig.thread();
  std::uint8_t* const card = rig.first_card().as<std::uint8_t>();
  uint64_t object = timed.inputs[0];
  uint64_t value = timed.inputs[1];
  for (uint64_t lap = kLaps; lap != 0; --lap) {
#pragma GCC unroll 8
    for (int i = 0; i < costs::kUnroll; ++i) {
      asm volatile("" : "+r"(object), "+r"(value) : : "memory");
      operation(thread, object, value);
      if constexpr (kCleansCard) {
        asm volatile("" : : : "memory");
        *card = kFolded.clean_card;
      }
    }
  }
}

// `make_operation(rig)` gives the operation.
void add_compiled(const std::string& name, Barrier barrier, const std::string& case_name,
                  auto make_operation) {
  add_loop(name, barrier, case_name, [=](Rig& rig, const Case& timed) {
    return [&rig, &timed, operation = make_operation(rig)] {
      timed.path == Path::kCardClean ? repeat<true>(rig, timed, operation)
                                     : repeat<false>(rig, timed, operation);
    };
  });
}

// `operate(path, type, object, value)` in each form. A Mutator and a MutatorFor need a Heap, so
// these are the base classes that have their operations. A program reaches a Mutator by reference.
template <Barrier kBarrier>
void add_forms(const std::string& name, const std::string& case_name, auto operate) {
  const auto add_form = [&](const char* form, auto make_path) {
    add_compiled(name + form, kBarrier, case_name, [=](const Rig& rig) {
      return [operate, path = make_path(rig), type = &rig.instance_type()](
                 Thread, uint64_t object, uint64_t value) { operate(*path, *type, object, value); };
    });
  };
  add_form("/interpreter", [](const Rig& rig) {
    static std::optional<Interpreter> path;  // one case runs at a time
    return &path.emplace(rig.config(), rig.thread());
  });
  add_form("/specialized", [](const Rig& rig) {
    using Vm = detail::FixedVm<kBarrier, RefEncoding::kRaw>;
    return std::optional(detail::BasicInterpreter<Vm>(Vm(rig.config(), rig.thread())));
  });
}

template <Barrier kBarrier>
void add_stores() {
  for (const Path path : costs::paths_of(kBarrier)) {
    const std::string case_name = "store/" + std::string(name_of(path));
    const std::string name =
        "store/" + std::string(name_of(kBarrier)) + "/" + std::string(name_of(path));
    add_emitted(name + "/emitted", kBarrier, case_name);
    add_compiled(name + "/compiled", kBarrier, case_name, [](const Rig& rig) {
      return [vm = &*rig.config()](Thread thread, uint64_t object, uint64_t value) {
        plain::store<kBarrier>(kFolded, vm->entries, thread, object + kSlotOffset, value);
      };
    });
    add_compiled(name + "/loaded", kBarrier, case_name, [](const Rig& rig) {
      return [vm = &*rig.config()](Thread thread, uint64_t object, uint64_t value) {
        plain::store<kBarrier>(*vm, vm->entries, thread, object + kSlotOffset, value);
      };
    });
    add_forms<kBarrier>(name, case_name,
                        [](const auto& form, const TypeInfo&, uint64_t object, uint64_t value) {
                          form.store({Address(object + kSlotOffset)}, Value(value));
                        });
  }
}

void keep(uint64_t result) { asm volatile("" : : "r"(result)); }

void add_allocations() {
  constexpr Barrier kAny = Barrier::kCard;
  add_emitted("allocate/instance/emitted", kAny, "alloc");
  add_compiled("allocate/instance/compiled", kAny, "alloc", [](const Rig& rig) {
    return [vm = &*rig.config()](Thread thread, uint64_t, uint64_t) {
      keep(plain::allocate(kFolded, vm->entries, thread, kFoldedShape));
    };
  });
  add_compiled("allocate/instance/loaded", kAny, "alloc", [](const Rig& rig) {
    return [vm = &*rig.config(), type = &rig.instance_type()](Thread thread, uint64_t, uint64_t) {
      keep(plain::allocate(*vm, vm->entries, thread,
                           {type->descriptor - vm->type_base, type->layout.instance_bytes()}));
    };
  });
  add_forms<kAny>("allocate/instance", "alloc",
                  [](const auto& form, const TypeInfo& type, uint64_t, uint64_t) {
                    keep(form.allocate(type).address().bits());
                  });
}

// Array copy, subtype check, poll and the rest, as "stub/PRESET/NAME".
void add_other_stubs(Barrier barrier) {
  Rig rig(spec_for(barrier));
  for (const Case& timed : costs::cases_of(rig)) {
    if (timed.stub.recipe == Recipe::kStore) continue;
    add_emitted("stub/" + std::string(name_of(barrier)) + "/" + timed.name, barrier, timed.name);
  }
}

}  // namespace

void add_stub_suites() {
  add_emitted("store/bare", Barrier::kCard, "store/bare");
  add_stores<Barrier::kCard>();
  add_stores<Barrier::kCardCond>();
  add_stores<Barrier::kG1>();
  add_stores<Barrier::kG1Lean>();
  add_allocations();
  add_other_stubs(Barrier::kCard);
  add_other_stubs(Barrier::kG1);
}

}  // namespace weir::micro
