// The fixture for compiled functions that are walked, landed in, suspended and deoptimised.
#pragma once

#include <bit>
#include <functional>
#include <thread>

#include "tests/frames/compiler_fixture.h"
#include "weir/code_space.h"
#include "weir/stack_frame.h"

namespace weir::test {

// Of each kind of value, more than either ISA has registers for.
inline constexpr std::uint64_t kMany = 36;
// The same, and so few that they stay in callee-saved registers.
inline constexpr std::array<std::uint64_t, 2> kPressures = {2, kMany};

using Hook = std::function<std::uint64_t(Mutator&)>;
inline std::uint64_t run_hook(Thread thread, const Hook* hook) {
  return (*hook)(Mutator::of(thread));
}

inline std::uint64_t bits(double number) { return std::bit_cast<std::uint64_t>(number); }
inline double to_double(std::uint64_t word) { return static_cast<double>(word); }
inline float to_float(std::uint64_t word) { return static_cast<float>(word); }
inline std::uint64_t from_double(double number) { return static_cast<std::uint64_t>(number); }
inline std::uint64_t from_float(float number) { return static_cast<std::uint64_t>(number); }

inline HeapOptions stressed(const Setting& setting) {
  HeapOptions options = moving_heap_options(setting);
  options.stress.collect_every = 7;
  return options;
}

// One block of code, and the values that its functions keep.
class Program : public Compiling<> {
 public:
  explicit Program(CellHeap& cells, const EmitterOptions& options = {})
      : Compiling(cells.heap.config(), options), cells_(cells) {}

  Reg new_cell(detail::Operand content) {
    const Reg object = ref();
    gc.allocate(object, cells_.cell);
    ops.store({object, cells_.number.offset}, content);
    return object;
  }
  Reg number_in(Reg object) {
    const Reg result = word();
    ops.load(result, {object, cells_.number.offset});
    return result;
  }
  Reg double_register() {
    return CompilerEmitter::floating(
        cc.WEIR_FOR_HOST(WEIR_ASMJIT(newXmmSd, new_xmm_sd), WEIR_ASMJIT(newVecD, new_vec_d))());
  }
  Reg new_double(std::uint64_t content) {
    return converted(double_register(), to_double, word(content));
  }
  Reg new_float(std::uint64_t content) {
    const Reg number = CompilerEmitter::floating(
        cc.WEIR_FOR_HOST(WEIR_ASMJIT(newXmmSs, new_xmm_ss), WEIR_ASMJIT(newVecS, new_vec_s))());
    return converted(number, to_float, word(content));
  }
  Reg converted(Reg result, auto* function, Reg argument) {
    gc.call_leaf(result, Address::of(function), {argument});
    return result;
  }

  // Cells, words and doubles, each of which holds one of the numbers from 1 to `count`.
  struct Kept {
    std::vector<Reg> cells, words, doubles;
  };
  Kept keep(std::uint64_t count) {
    Kept kept;
    for (std::uint64_t i = 1; i <= count; ++i) {
      kept.cells.push_back(new_cell(i));
      kept.words.push_back(word(i));
      kept.doubles.push_back(new_double(i));
    }
    return kept;
  }
  static std::uint64_t sum_of(std::uint64_t count) { return 3 * count * (count + 1) / 2; }
  Reg sum(const Kept& kept, detail::Operand start) {
    const Reg total = word(start);
    for (const Reg object : kept.cells) ops.add(total, total, number_in(object));
    for (const Reg content : kept.words) ops.add(total, total, content);
    for (const Reg number : kept.doubles)
      ops.add(total, total, converted(word(), from_double, number));
    return total;
  }

  Reg call_hook(const Hook& hook, const Safepoint& at = {}) {
    const Reg result = word();
    gc.call_runtime(result, Address::of(run_hook), {gc.thread(), word(Address::of(&hook))}, at);
    return result;
  }
  Reg call(const Callee& callee, const Safepoint& at = {}) {
    const Reg result = word();
    gc.call(result, callee, {gc.thread()}, at);
    return result;
  }
  // A whole function, which fills every register and gives sum_of(kMany) more than `hook` does.
  void add_busy_function(Label entry, const Hook& hook) {
    gc.bind(entry);
    begin("busy");
    const Kept kept = keep(kMany);
    end(sum(kept, call_hook(hook)));
  }

  Code load() { return cells_.load(gc); }

 private:
  CellHeap& cells_;
};

class CompiledStacks : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  CompiledStacks() : CellHeap(stressed(GetParam())) {}

  template <class Result = std::uint64_t>
  Result run(const Code& code, auto... arguments) {
    return mutator.call<Result>(code.start(), mutator.thread(), arguments...);
  }
  StackFrame newest() { return StackFrame::newest(mutator).value(); }

  // A stack that runs `code(thread)`, and then gives its result to `resumer`.
  std::unique_ptr<Stack> fiber_for(const Code& code) {
    std::unique_ptr<Stack> fiber = make_stack(mutator, {.memory = memory_});
    fiber->restart(mutator, [&](Mutator& first, std::uint64_t) {
      const std::uint64_t result = first.call(code.start(), first.thread());
      return Stack::Exit{*resumer, result};
    });
    return fiber;
  }
  std::uint64_t resume(Mutator& by, Stack& fiber, std::uint64_t word = 0) {
    resumer = &Stack::current(by);
    return transfer(by, fiber, word);
  }
  Reg yield(Program& p, Reg word, const Safepoint& at = {}) {
    const Reg stack = p.word(Address::of(&resumer));
    const Reg result = p.word();
    p.ops.load(stack, {stack});
    p.gc.switch_stack(result, stack, word, at);
    return result;
  }
  void on_another_thread(const std::function<void(Mutator&)>& body) {
    const Parked parked(mutator);
    std::thread([&] {
      Mutator other(heap);
      body(other);
    }).join();
  }

  Stack* resumer = nullptr;

 private:
  std::vector<std::byte> memory_ = std::vector<std::byte>(512 << 10);
};

inline auto refuses(const char* cause) { return ThrowsMessage<Error>(HasSubstr(cause)); }

}  // namespace weir::test
