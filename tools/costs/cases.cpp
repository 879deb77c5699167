#include "tools/costs/cases.h"

#include "stubs/builder.h"
#include "weir/detail/message.h"

namespace weir::costs {

using detail::kRegisters;

std::vector<Case> cases_of(Rig& rig) {
  using enum Recipe;
  const Barrier barrier = rig.config()->barrier;
  const std::int32_t offset = rig.first_slot_offset();
  const std::uint64_t target = rig.target().address().bits();
  const std::uint64_t instance = rig.instance().address().bits();
  const std::uint64_t value = rig.prepare(usual_path(barrier)).bits();
  const std::uint64_t first_target = (rig.target().address() + offset).bits();
  const std::uint64_t first_source = (rig.source().address() + offset).bits();
  const std::uint64_t type = rig.instance_type().descriptor.bits();

  std::vector<Case> cases;
  const auto add = [&](Recipe recipe, std::string_view variant,
                       std::array<std::uint64_t, 3> inputs) -> Case& {
    const std::string name =
        detail::concat(info_of(recipe).name, variant.empty() ? "" : "/", variant);
    const bool of_array = recipe == kAllocateArray || recipe == kAllocateFixedArray;
    const Stub stub{.recipe = recipe,
                    .offset = offset,
                    .type = of_array ? rig.array_type() : rig.instance_type(),
                    .constant = rig.weak_constant(),
                    .root = rig.root(),
                    .index = 1};
    return cases.emplace_back(Case{name, stub, inputs, usual_path(barrier)});
  };

  add(kStore, "bare", {target, value}).stub.facts = kFresh | kNonNull;
  for (const Path path : paths_of(barrier)) {
    add(kStore, name_of(path), {target, rig.prepare(path).bits()}).path = path;
  }
  add(kStoreRelease, "", {target, value});
  add(kStoreElement, "", {target, 1, value});
  add(kStoreOwned, "", {target, first_target, value});
  for (const Recipe load : {kLoad, kLoadAcquire, kLoadWeak}) add(load, "", {target});
  add(kLoadElement, "", {target, 1});
  add(kCompareAndSwap, "", {target, value, value});
  add(kExchange, "", {target, value});
  for (const std::uint64_t count : {std::uint64_t{4}, Rig::kArrayLength}) {
    add(kCopySlots, std::to_string(count), {first_target, first_source, count});
    add(kFillSlots, std::to_string(count), {first_target, count, value});
  }

  add(kAllocate, "", {});
  add(kAllocateArray, "8", {8});
  add(kAllocateFixedArray, "8", {}).stub.length = 8;
  add(kClone, "", {instance});

  add(kObjectSize, "", {instance});
  add(kLoadType, "", {instance});
  add(kIsSubtype, "display", {type, type});
  add(kIsSubtype, "cached", {type, rig.implemented_interface().descriptor.bits()});
  add(kIsSubtype, "scan", {type, rig.other_interface().descriptor.bits()});
  add(kIsInstance, "", {instance});
  add(kCanStore, "", {target, value});
  add(kBox, "", {instance});
  add(kUnbox, "", {value});
  add(kIsRef, "", {value});
  add(kPoll, "", {});
  add(kLoadWeakConstant, "", {});
  add(kIsCached, "", {value});

  add(kArrayLength, "", {target});
  add(kLoadRoot, "", {});
  add(kStoreRoot, "", {value});
  add(kLoadFixedElement, "", {target});
  add(kStoreFixedElement, "", {target, value});
  add(kLoadTail, "", {target, 1});
  add(kStoreTail, "", {target, 1, value});
  add(kElementAddress, "", {target, 1});
  return cases;
}

EmittedLoop::EmittedLoop(Rig& rig, const Case& timed, detail::Assembler assembler)
    : thread_(rig.thread()) {
  const auto emitter = detail::make_host_emitter(assembler, rig.config());
  detail::Builder& ops = emitter->builder();
  const auto& scratch = kRegisters.scratch;
  const Reg laps = scratch[3];
  const Reg card = kRegisters.saved[0];
  const std::span inputs(scratch.data(), info_of(timed.stub.recipe).input_count);
  emitter->use_registers(kRegisters.thread,
                         {kRegisters.temps[0], kRegisters.temps[1], scratch[4], scratch[5]});

  emitter->begin_function(timed.name, FrameInfo::with(0, {kRegisters.thread, card}));
  ops.move(kRegisters.thread, scratch[0]);
  ops.move(laps, scratch[1]);
  ops.move(card, rig.first_card());
  ops.move(kRegisters.result, 0);
  for (std::size_t i = 0; i < inputs.size(); ++i) ops.move(inputs[i], timed.inputs[i]);

  const Label again = ops.new_label();
  detail::align_code(*emitter, 64);
  ops.bind(again);
  for (int i = 0; i < kUnroll; ++i) {
    emitter->emit(timed.stub, kRegisters.result, inputs);
    if (timed.path == Path::kCardClean) ops.store({card}, rig.config()->clean_card, 1);
  }
  ops.sub(laps, laps, 1);
  ops.branch(laps, detail::Cond::kNotEqual, 0, again);
  ops.move(kRegisters.c_result, kRegisters.result);
  emitter->leave();
  emitter->end_function();

  code_ = emitter->finish();
  entry_ = code_.entry<std::uint64_t(Thread, std::uint64_t)>();
}

}  // namespace weir::costs
