// Prologues, epilogues, calls and polls.
#include <algorithm>
#include <cstddef>
#include <utility>

#include "stubs/recipes.h"
#include "weir/detail/stack_block.h"

namespace weir {
namespace detail {
namespace {

std::string describe(const Builder& b, const Location& location) {
  return location.reg.is_valid() ? b.name(location.reg) : concat("sp + ", location.stack_offset);
}

bool is_incoming(const FrameInfo& frame, std::int64_t offset) {
  return offset >= frame.size_bytes && offset - frame.size_bytes < frame.incoming_bytes;
}

void check_argument_bytes(const Builder& b, const char* name, std::uint32_t bytes) {
  if (bytes % 8 != 0 || bytes > kMaxFrameBytes) {
    b.refuse_operation(name, " is ", bytes, ", but must be a multiple of 8 up to ", kMaxFrameBytes);
  }
}

void check_outgoing(const Builder& b, std::uint32_t bytes, const Op& call,
                    std::span<const Location> live) {
  if (call.code == OpCode::kSlowCall || b.has_virtual_registers()) {
    b.refuse_operation("outgoing_bytes is only for an assembler's call and call_runtime");
  }
  check_argument_bytes(b, "outgoing_bytes", bytes);
  if (b.function() && bytes > b.function()->local_bytes()) {
    b.refuse_operation("outgoing_bytes is ", bytes, ", but the frame has ",
                       b.function()->local_bytes(), " bytes of locals");
  }
  if (call.code != OpCode::kCall) return;
  for (const Location& location : live) {
    if (location.reg.is_valid() || std::int64_t{location.stack_offset} >= bytes) continue;
    b.refuse_operation("the live word at ", describe(b, location),
                       " is an outgoing argument, which only the callee may list");
  }
}

void check_location(const Builder& b, const Location& location, const Op& call) {
  const Reg reg = location.reg;
  if (!reg.is_valid()) {
    const std::int32_t offset = location.stack_offset;
    const bool outside = b.function() && std::int64_t{offset} + 8 > b.function()->local_bytes() &&
                         !is_incoming(*b.function(), offset);
    if (offset < 0 || offset % 8 != 0 || outside) {
      b.refuse_operation("the live word at ", describe(b, location),
                         " is not an aligned word of the frame's locals or incoming arguments");
    }
    return;
  }
  b.check_input("the live register", reg);
  if (reg == call.dst) b.refuse_operation("the result ", b.name(reg), " is also listed as live");
  const bool survives = call.code == OpCode::kSlowCall ? reg != b.target().link
                                                       : b.target().callee_saved.contains(reg);
  if (!survives && !reg.is_virtual()) {
    b.refuse_operation("the live register ", b.name(reg), " does not survive a call");
  }
}

void check_landing(const Builder& b, const Op& call, std::span<const Location> live) {
  if (!b.function()) b.refuse_operation("a landing pad needs a function");
  // An allocator takes a slow call to keep every register, which a landing does not.
  if (call.code == OpCode::kSlowCall && b.has_virtual_registers()) {
    b.refuse_operation(
        "in a Compiler, only call, call_runtime and switch_stack can have a landing pad");
  }
  const Reg result = b.target().results[0];
  if (std::ranges::count(live, Location(result)) != 0 || b.thread() == result) {
    b.refuse_operation(b.name(result), " is live, but a landing pad gets its word there");
  }
}

// A source that an earlier move would overwrite waits in a register that the call clobbers anyway.
void move_to_arguments(Builder& b, std::array<Reg, 3> sources) {
  const std::span<const Reg> arguments = b.target().arguments;
  for (std::size_t i = 0; i < sources.size(); i++) {
    if (std::ranges::count(arguments.first(i), sources[i]) == 0) continue;
    const Reg spare = *std::ranges::find_if(
        b.target().stub_temps, [&](Reg reg) { return std::ranges::count(sources, reg) == 0; });
    b.move(spare, std::exchange(sources[i], spare));
  }
  for (std::size_t i = 0; i < sources.size(); i++) {
    if (sources[i] != arguments[i]) b.move(arguments[i], sources[i]);
  }
}

const FrameInfo& open_function(const Builder& b) {
  if (!b.function()) b.refuse_operation("only between begin_function and end_function");
  return *b.function();
}

Op call_op(Builder& b, OpCode code, const Callee& callee) {
  b.clobber_as_call();
  Op op{.code = code, .mem = b.thread_field(0)};
  if (const Label* label = std::get_if<Label>(&callee)) {
    if (!label->is_valid()) b.refuse_operation("the callee is no label");
    op.label = *label;
  } else if (const Address* address = std::get_if<Address>(&callee)) {
    if (!*address) b.refuse_operation("the callee is null");
    op.b = *address;
  } else {
    op.b = std::get<Reg>(callee);
    b.check_usable("the callee", op.b.reg);
  }
  return op;
}

}  // namespace

void check_frame(const Builder& b, const FrameInfo& frame) {
  if (frame.size_bytes % 16 != 0 || frame.size_bytes < frame.saved_bytes() ||
      frame.size_bytes > kMaxFrameBytes) {
    b.refuse_operation("size_bytes is ", frame.size_bytes, ", but must be a multiple of 16 from ",
                       frame.saved_bytes(), " to ", kMaxFrameBytes);
  }
  if (const std::uint32_t others = frame.core_spills.mask() & ~b.target().callee_saved.mask()) {
    const Reg reg(static_cast<std::uint32_t>(std::countr_zero(others)));
    b.refuse_operation("core_spills has ", b.name(reg), ", which is not callee-saved");
  }
  if (std::uint64_t{frame.fp_spill_mask} >> b.target().vector_register_count != 0) {
    b.refuse_operation("fp_spill_mask names a register that does not exist");
  }
  check_argument_bytes(b, "incoming_bytes", frame.incoming_bytes);
}

void check_tail_call(const Builder& b, std::uint32_t outgoing_bytes, std::uint32_t incoming_bytes) {
  check_argument_bytes(b, "outgoing_bytes", outgoing_bytes);
  if (outgoing_bytes > incoming_bytes) {
    b.refuse_operation("the callee takes ", outgoing_bytes,
                       " bytes of arguments on the stack, but this function received only ",
                       incoming_bytes, ": use call");
  }
}

void check_safepoint(const Builder& b, const Safepoint& at, const Op& call) {
  std::vector<Location> all = at.live_refs;
  all.insert(all.end(), at.live_values.begin(), at.live_values.end());
  for (const Derived& derived : at.derived) {
    if (std::ranges::count(at.live_refs, derived.base) == 0 &&
        std::ranges::count(at.live_values, derived.base) == 0) {
      b.refuse_operation("the base ", describe(b, derived.base),
                         " of a derived pointer is not listed as live");
    }
    all.push_back(derived.pointer);
  }
  for (const Location& location : all) {
    check_location(b, location, call);
    if (std::ranges::count(all, location) > 1) {
      b.refuse_operation(describe(b, location), " is listed as live twice");
    }
  }
  // These may share a word with each other, and with the above.
  for (const auto* list : {&at.live_data, &at.thread_copies}) {
    for (const Location& location : *list) check_location(b, location, call);
    all.insert(all.end(), list->begin(), list->end());
  }
  if (at.outgoing_bytes != 0) check_outgoing(b, at.outgoing_bytes, call, all);
  if (at.landing_pad.is_valid()) check_landing(b, call, all);
}

FrameLayout layout_of(const FrameInfo& frame, const Target& target) {
  FrameLayout layout{target.sp, static_cast<std::int32_t>(frame.size_bytes), -8, {}};
  layout.incoming_bytes = frame.incoming_bytes;
  std::int32_t offset = -8;
  for (const bool is_fp : {false, true}) {
    const std::uint32_t mask = is_fp ? frame.fp_spill_mask : frame.core_spills.mask();
    for (std::uint8_t reg = 32; reg-- > 0;) {
      if ((mask >> reg & 1) != 0) layout.spills.push_back({reg, is_fp, offset -= 8});
    }
  }
  return layout;
}

FrameLayout bare_layout(const Target& target) {
  FrameLayout layout{target.sp, target.pushed_return_bytes(), {}, {}};
  if (layout.cfa_offset != 0) layout.return_pc_offset = -layout.cfa_offset;
  return layout;
}

void emit_frame_op(Builder& b, OpCode code, const FrameInfo& frame) {
  b.emit({.code = code,
          .b = std::uint64_t{frame.fp_spill_mask} << 32 | frame.core_spills.mask(),
          .mem = {{}, static_cast<std::int32_t>(frame.size_bytes)}});
}

}  // namespace detail

using namespace detail;

void Emitter::begin_function(std::string_view name, const FrameInfo& frame) {
  Builder& b = *builder_;
  b.operation("begin_function", [&] {
    if (b.function()) b.refuse_operation("the previous function has not ended");
    check_frame(b, frame);
    b.keep_temps();
    b.begin_range(std::string(name), layout_of(frame, b.target()), true);
    emit_frame_op(b, OpCode::kPrologue, frame);
    b.end_prologue();
    b.function() = frame;
  });
}

void Emitter::leave() {
  Builder& b = *builder_;
  b.operation("leave", [&] {
    b.keep_temps();
    emit_frame_op(b, OpCode::kEpilogue, open_function(b));
    b.emit({.code = OpCode::kReturn});
  });
}

void Emitter::leave_to(const Callee& callee) { leave_to(callee, 0); }

void Emitter::leave_to(const Callee& callee, std::uint32_t outgoing_bytes) {
  Builder& b = *builder_;
  b.operation("leave_to", [&] {
    const FrameInfo& frame = open_function(b);
    check_tail_call(b, outgoing_bytes, frame.incoming_bytes);
    const Op jump = call_op(b, OpCode::kTailJump, callee);
    if (jump.b.is_reg() &&
        (frame.core_spills.contains(jump.b.reg) || jump.b.reg == b.target().link)) {
      b.refuse_operation("the epilogue restores the callee's register ", b.name(jump.b.reg));
    }
    emit_frame_op(b, OpCode::kEpilogue, frame);
    b.emit(jump);
  });
}

void Emitter::end_function() {
  Builder& b = *builder_;
  if (!b.function()) refuse("end_function: no function has begun");
  b.pad_range_end();
  b.flush_cold_paths();
  b.function().reset();
  b.begin_unnamed_range();
}

void Emitter::call(const Callee& callee, const Safepoint& at) {
  Builder& b = *builder_;
  b.operation("call", [&] {
    open_function(b);
    b.emit_at_safepoint(call_op(b, OpCode::kCall, callee), at);
  });
}

void Emitter::call_runtime(const Callee& callee, const Safepoint& at) {
  Builder& b = *builder_;
  b.operation("call_runtime", [&] {
    Op call = call_op(b, OpCode::kCallRuntime, callee);
    call.mem.displacement = copied_bytes(at.outgoing_bytes);
    call.index = static_cast<std::uint8_t>(exit_trampoline_for(call.mem.displacement));
    b.emit_at_safepoint(call, at);
  });
}

void Emitter::call_leaf(const Callee& callee) {
  Builder& b = *builder_;
  b.operation("call_leaf", [&] { b.emit(call_op(b, OpCode::kCall, callee)); });
}

void Emitter::switch_stack(Reg result, Reg stack, Reg word, const Safepoint& at) {
  Builder& b = *builder_;
  b.operation("switch_stack", [&] {
    if (b.has_virtual_registers()) b.refuse_operation("call it on the CompilerEmitter itself");
    if (!b.thread().is_valid()) b.refuse_operation("needs a thread register");
    b.check_input("the stack", stack);
    b.check_input("the word", word);
    b.check_result(result);
    check_safepoint(b, at, {.code = OpCode::kCallRuntime, .dst = result});

    const Target& target = b.target();
    b.note("call the Stack's first word, with the thread, the stack and the word");
    move_to_arguments(b, {b.thread(), stack, word});
    b.load(target.arguments[3], {target.arguments[1], offsetof(StackBlock, transfer)});
    Op call = call_op(b, OpCode::kCallRuntime, target.arguments[3]);
    call.mem.base = target.arguments[0];
    call.index = static_cast<std::uint8_t>(EntryId::kSwitchTrampoline);
    b.emit_at_safepoint(call, at);
    if (result != target.results[0]) b.move(result, target.results[0]);
  });
}

void Emitter::poll(const Safepoint& at) {
  Builder& b = *builder_;
  b.operation("poll", [&] {
    const Label done = b.new_label();
    const Label stop = b.cold_path([&] {
      b.collecting_call(EntryId::kSafepoint, at, {});
      b.jump(done);
    });
    b.note("poll: bit 0 of thread + ", b.vm().poll_offset);
    if (b.options().force_slow_paths) {
      b.jump(stop);
    } else {
      b.branch_mem(b.thread_field(b.vm().poll_offset), Cond::kAnyBits, 1, stop,
                   "safepoint requested", 1);
    }
    b.bind(done);
  });
}

}  // namespace weir
