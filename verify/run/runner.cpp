#include "verify/run/runner.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "verify/generate/random_case.h"
#include "verify/report/describe_case.h"
#include "verify/run/oracle.h"
#include "verify/run/set_up.h"
#include "verify/sandbox/calling_convention.h"
#include "weir/detail/heap_vm.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

using detail::concat;
using detail::hex;

constexpr std::uint8_t kStackPattern = 0x5a;

std::string describe_call(const Setting& setting, const Case& c, const RuntimeCall& call) {
  const EntryInfo& info = info_of(call.entry);
  std::string text = concat(info.name, "(");
  for (std::size_t i = 0; i < info.argument_count; ++i) {
    text += concat(i == 0 ? "" : ", ", describe_number(setting, c, call.arguments[i]));
  }
  return text + ")";
}

std::string describe_result(const Setting& setting, const Case& c, std::uint64_t got,
                            std::uint64_t wanted) {
  return concat("the result is ", describe_number(setting, c, got), ", but should be ",
                describe_number(setting, c, wanted));
}

}  // namespace

// ---- Running

// The caller's frame, and its red zone unless it made a call.
Span Runner::kept_stack(const Routine& routine) const {
  constexpr std::uint64_t kFrameBytes = 128;
  const std::uint64_t below = routine.linkage == Linkage::kInline ? kHostAbi.red_zone_bytes : 0;
  return {Address(machine_.state().in.general[kHostAbi.sp.id()]) - below, below + kFrameBytes};
}

void Runner::mark_kept_stack(const Routine& routine) const {
  const Span stack = kept_stack(routine);
  std::memset(stack.begin.as<void>(), kStackPattern, stack.size_bytes);
}

void Runner::load_registers(const Routine& routine, const Case& c) {
  auto& general = machine_.state().in.general;
  // The top bits make an idle register fault if it is used as an address.
  Random noise(c.noise, 1);
  for (std::uint64_t& bits : general) bits = (noise.bits() | 1ULL << 54) & ~(1ULL << 55);

  const bool is_misaligned =
      c.stack_is_misaligned && kHostIsa == Isa::kX64 && routine.linkage != Linkage::kCFunction;
  general[kHostAbi.sp.id()] = (machine_.stack_top() - (is_misaligned ? 8 : 0)).bits();
  if (routine.thread.is_valid()) {
    general[routine.thread.id()] = routine.setting.sandbox->thread.address().bits();
  }
  const auto inputs = inputs_of(routine.setting, c);
  for (std::size_t i = 0; i < routine.setting.inputs.size(); ++i) {
    general[routine.setting.inputs[i].id()] = inputs[i];
  }
}

// The case is set up.
Ending Runner::execute(const Routine& routine, const Case& c, bool cards_are_read_only) {
  const Sandbox& sandbox = *routine.setting.sandbox;
  load_registers(routine, c);
  mark_kept_stack(routine);
  runtime_.serve(routine, c, actual_);

  const Span cards = sandbox.cards();
  if (cards_are_read_only) sandbox.arena.set_writable(cards.begin, cards.size_bytes, false);
  const Ending ending = routine.linkage == Linkage::kInline ? machine_.jump(routine.entry)
                                                            : machine_.call(routine.entry);
  if (cards_are_read_only) sandbox.arena.set_writable(cards.begin, cards.size_bytes, true);
  return ending;
}

void Runner::run(const Routine& routine, const Case& c) {
  set_up(routine.setting, c);
  execute(routine, c, false);
}

// ---- Comparing

Difference Runner::compare(const Routine& routine, const Case& c) {
  Difference difference = compare_once(routine, c);
  // An emulator may have spent the time on translating the code.
  if (difference && machine_.state().ending == Ending::kTimedOut) return compare_once(routine, c);
  return difference;
}

Difference Runner::compare_once(const Routine& routine, const Case& c) {
  const Setting& setting = routine.setting;
  const Sandbox& sandbox = *setting.sandbox;
  set_up(setting, c);
  if (!false_facts(setting, c).empty()) {
    sandbox.arena.expect_this();
    return compare_failure(routine, c, execute(routine, c, false));
  }

  // Both run at the same addresses, one after the other, from the same state.
  runtime_.serve(routine, c, expected_);
  std::uint64_t result = interpret(setting, c);
  sandbox.arena.expect_this();
  if (auto difference = compare_heap_forms(routine, c, result)) return difference;
  set_up(setting, c);

  // A write that changes no card still costs its cache line, which a conditional mark must avoid.
  const Span cards = sandbox.cards();
  const bool is_read_only =
      c.cards_are_read_only && sandbox.arena.is_as_expected(cards.begin, cards.size_bytes);
  const Ending ending = execute(routine, c, is_read_only);

  if (auto difference = compare_ending(routine, c, ending)) return difference;
  if (auto difference = compare_calls(routine, c)) return difference;
  if (auto difference = describe_memory(setting, c, sandbox.arena.differences())) return difference;
  if (info_of(setting.stub.recipe).has_result) {
    const bool marks_failure =
        routine.linkage == Linkage::kInline && is_allocation(setting.stub.recipe);
    if (marks_failure && result == 0) result = kFailureMark;
    const std::uint64_t got = machine_.state().out.general[routine.result.id()];
    if (got != result) return describe_result(setting, c, got, result);
  }
  return compare_kept_state(routine);
}

Difference Runner::compare_kept_state(const Routine& routine) const {
  if (auto difference = compare_general_registers(routine)) return difference;
  if (auto difference = compare_vectors(routine)) return difference;
  return compare_stack(routine);
}

// The Interpreter has run, and given `result`.
Difference Runner::compare_heap_forms(const Routine& routine, const Case& c, std::uint64_t result) {
  const Setting& setting = routine.setting;
  if (scope_ != Scope::kEveryForm || !detail::has_heap_layout(setting.sandbox->spec())) return {};
  ++heap_form_cases_;
  for (const Form form : kHeapForms) {
    set_up(setting, c);
    runtime_.serve(routine, c, actual_);
    const std::uint64_t got = interpret(setting, c, form);

    Difference difference = compare_calls(routine, c);
    if (!difference) difference = describe_memory(setting, c, setting.sandbox->arena.differences());
    if (!difference && got != result) difference = describe_result(setting, c, got, result);
    if (difference) return concat(name_of(form), " differs from the Interpreter: ", *difference);
  }
  return {};
}

Difference Runner::compare_ending(const Routine& routine, const Case& c, Ending ending) const {
  const MachineState& state = machine_.state();
  if (ending == Ending::kFinished) return {};
  if (ending == Ending::kTimedOut) return "the code does not end";
  if (ending == Ending::kStopped) {
    return concat("the code calls ", describe_call(routine.setting, c, actual_.calls().back()), " ",
                  actual_.complaint != nullptr ? actual_.complaint : "though every fact is true");
  }

  const std::uint64_t offset = state.fault_pc - routine.entry;
  const std::string where = offset < 1 << 16 ? "offset " + hex(offset) : hex(state.fault_pc.bits());
  if (state.signal != SIGSEGV && state.signal != SIGBUS) return concat("the code traps at ", where);
  if (routine.setting.sandbox->cards().contains(state.fault_address)) {
    return concat("the code at ", where, " writes a card that it should only read");
  }
  return concat("the code at ", where, " faults on ",
                describe_address(routine.setting, c, state.fault_address));
}

// A false fact must stop the code before it changes anything.
Difference Runner::compare_failure(const Routine& routine, const Case& c, Ending ending) const {
  const Setting& setting = routine.setting;
  const std::vector<Failure> failures = false_facts(setting, c);
  const std::string wanted = concat("failure ", static_cast<std::uint64_t>(failures.front()));
  if (ending == Ending::kFinished) return concat("a false fact (", wanted, ") goes unnoticed");

  if (setting.sandbox->spec().entries.fail.address) {
    if (!actual_.failure) return compare_ending(routine, c, ending);
    if (std::ranges::count(failures, *actual_.failure) == 0) {
      return concat("the code reports failure ", static_cast<std::uint64_t>(*actual_.failure),
                    ", but should report ", wanted);
    }
  } else if (const int signal = machine_.state().signal;
             ending != Ending::kFaulted || (signal != SIGILL && signal != SIGTRAP)) {
    return compare_ending(routine, c, ending);
  }
  return describe_memory(setting, c, setting.sandbox->arena.differences());
}

Difference Runner::compare_calls(const Routine& routine, const Case& c) const {
  const auto [got, wanted] = std::ranges::mismatch(actual_.calls(), expected_.calls());
  const bool has_more = got != actual_.calls().end();
  const bool wants_more = wanted != expected_.calls().end();
  if (!has_more && !wants_more) return {};

  const auto text_of = [&](const RuntimeCall& call) {
    return describe_call(routine.setting, c, call);
  };
  if (!has_more) return concat("the code does not call ", text_of(*wanted), ", but should");
  if (!wants_more) return concat("the code calls ", text_of(*got), ", but should not");
  return concat("the code calls ", text_of(*got), ", but should call ", text_of(*wanted));
}

Difference Runner::compare_general_registers(const Routine& routine) const {
  const MachineState& state = machine_.state();
  const bool has_result = info_of(routine.setting.stub.recipe).has_result;
  for (std::uint32_t id = 0; id < kHostAbi.general_count; ++id) {
    const Reg reg(id);
    if (routine.clobbers.contains(reg) || (has_result && reg == routine.result)) continue;
    const bool has_moved = actual_.has_moved_objects && routine.live.contains(reg);
    const std::uint64_t wanted = state.in.general[id] + (has_moved ? MockRuntime::kMoveBytes : 0);
    if (state.out.general[id] == wanted) continue;
    return concat("register ", name_of(kHostIsa, reg),
                  has_moved ? " does not follow its object, which moved" : " is clobbered",
                  ": it holds ", hex(state.out.general[id]), ", but should hold ", hex(wanted));
  }
  return {};
}

Difference Runner::compare_vectors(const Routine& routine) const {
  const MachineState& state = machine_.state();
  const Harness& harness = machine_.harness();
  const bool is_c_function = routine.linkage == Linkage::kCFunction;

  for (std::size_t i = 0; i < std::size_t(harness.vector_count); ++i) {
    const bool is_half_kept =
        kHostAbi.half_kept_vectors.contains(Reg(static_cast<std::uint32_t>(i)));
    const int kept_bytes = !is_c_function ? harness.vector_bytes : is_half_kept ? 8 : 0;
    const auto before = std::span(state.in.vectors[i]).first(std::size_t(kept_bytes));
    if (std::memcmp(before.data(), state.out.vectors[i].data(), before.size()) == 0) continue;

    const auto byte = std::ranges::mismatch(before, state.out.vectors[i]).in1 - before.begin();
    const char* const family = kHostIsa == Isa::kA64 ? "v"
                               : byte < 16           ? "xmm"
                               : byte < 32           ? "ymm"
                                                     : "zmm";
    return concat("vector register ", family, i, " is clobbered, from its byte ", byte);
  }
  for (std::size_t i = 0; !is_c_function && i < std::size_t(harness.mask_count); ++i) {
    if (state.in.masks[i] != state.out.masks[i])
      return concat("mask register k", i, " is clobbered");
  }
  return {};
}

Difference Runner::compare_stack(const Routine& routine) const {
  const Span stack = kept_stack(routine);
  const std::uint8_t* const bytes = stack.begin.as<std::uint8_t>();
  // The bytes are all alike if each equals the next.
  if (bytes[0] == kStackPattern && std::memcmp(bytes, bytes + 1, stack.size_bytes - 1) == 0)
    return {};

  const Address changed = Address::of(std::find_if(
      bytes, bytes + stack.size_bytes, [](std::uint8_t byte) { return byte != kStackPattern; }));
  const Address sp(machine_.state().in.general[kHostAbi.sp.id()]);
  return changed < sp ? concat("the red zone is overwritten at sp - ", sp - changed)
                      : concat("the caller's stack is overwritten at sp + ", changed - sp);
}

// ---- Searching

std::optional<Runner::Finding> Runner::search(const Routine& routine, std::uint64_t seed,
                                              std::uint64_t count, std::uint64_t& tried) {
  Random random(seed);
  for (std::uint64_t i = 0; i < count; ++i) {
    const Case c = generate_case(routine.setting, random);
    ++tried;
    if (Difference difference = compare(routine, c)) return Finding{c, std::move(*difference)};
  }
  return {};
}

Runner::Finding Runner::shrink(const Routine& routine, Finding finding) {
  for (bool has_shrunk = true; has_shrunk;) {
    has_shrunk = false;
    for (const Case& simpler : simpler_cases(routine.setting, finding.failing)) {
      if (Difference difference = compare(routine, simpler)) {
        finding = {simpler, std::move(*difference)};
        has_shrunk = true;
        break;
      }
    }
  }
  return finding;
}

}  // namespace weir::testing
