// A heap that moves all it can, and a way to write test functions once for every assembler.
#pragma once

#include <gmock/gmock.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "jit/host/host_emitter.h"
#include "stubs/builder.h"
#include "weir/emitter.h"
#include "weir/heap.h"

namespace weir::test {

namespace testing = ::testing;  // not weir::testing
using detail::Cond;
using testing::HasSubstr;
using testing::ThrowsMessage;

// The host's registers, by role.
inline constexpr bool kIsX64 = kHostIsa == Isa::kX64;
constexpr Reg host(std::uint32_t x64, std::uint32_t a64) { return Reg(kIsX64 ? x64 : a64); }
inline constexpr std::array kArgument = {host(7, 0), host(6, 1), host(2, 2), host(1, 3)};
inline constexpr std::array kSaved = {host(3, 19), host(12, 20), host(13, 27), host(14, 22),
                                      host(5, 29)};
inline constexpr Reg kResult = host(0, 0);
inline constexpr Reg kThread = host(15, 28);
inline constexpr Reg kSp = host(4, 31);

using Tool = detail::Assembler;

// An emitter for the host, with kThread and four caller-saved temporaries.
std::shared_ptr<Emitter> make_emitter(Tool tool, const VmConfig& config,
                                      EmitterOptions options = {});

struct Setting {
  Tool tool = Tool::kAsmjit;
  RefEncoding refs = RefEncoding::kRaw;
  Barrier barrier = Barrier::kCard;
};

// Each encoding with one of the barriers, on each of `tools`.
std::vector<Setting> settings_for(const std::vector<Tool>& tools);
std::vector<Setting> assembler_settings();
std::string setting_name(const testing::TestParamInfo<Setting>& info);

HeapOptions moving_heap_options(const Setting& setting);

// Vector register 8, whose low half AArch64's C convention preserves.
inline constexpr std::uint32_t kVectorMask = 1U << 8;
void copy_argument_2_to_vector(Emitter& emitter);
void copy_vector_to_result(Emitter& emitter);

// What emitted code calls.
void collect_young(Thread thread);
void collect_fully(Thread thread);
struct Thrown {};
[[noreturn]] void collect_and_throw(Thread thread);

// A heap of cells: a number and a link.
class CellHeap {
 public:
  explicit CellHeap(HeapOptions options) : heap(std::move(options)) {}

  Ref make_cell(std::uint64_t content) {
    const Ref object = mutator.allocate(cell);
    object.at<std::uint64_t>(number.offset) = content;
    return object;
  }
  std::uint64_t number_of(Ref object) const { return object.at<std::uint64_t>(number.offset); }

  Code load(Emitter& emitter) {
    Code code = emitter.finish();
    code.attach(heap);
    return code;
  }

  Heap heap;
  Mutator mutator{heap};
  const Type& cell = heap.define_type("Cell", {data("number"), ref("next")});
  const Field number = cell.field("number");
  const Field next = cell.field("next");
};

// For functions in hardware registers. The first one that a test emits is the one that it runs.
class AssemblerTest : public testing::TestWithParam<Setting>, public CellHeap {
 public:
  AssemblerTest() : CellHeap(moving_heap_options(GetParam())) {}

  // Begins a function of (Thread, ...).
  void begin(std::string_view name, RegSet spills = {}, std::uint32_t local_bytes = 0,
             std::uint32_t fp_spills = 0) {
    gc.begin_function(name, FrameInfo::with(local_bytes, spills | RegSet{kThread}, fp_spills));
    ops.move(kThread, kArgument[0]);
  }
  void end() {
    gc.leave();
    gc.end_function();
  }
  void end_with(Reg result) {
    ops.move(kResult, result);
    end();
  }
  // Both pass the thread.
  void call(const Callee& callee, const Safepoint& at = {}) {
    ops.move(kArgument[0], kThread);
    gc.call(callee, at);
  }
  void call_runtime(auto* function, const Safepoint& at = {}) {
    ops.move(kArgument[0], kThread);
    gc.call_runtime(Address::of(function), at);
  }

  template <class Result = Ref>
  Result run(const Code& code, auto... arguments) {
    return mutator.call<Result>(code.start(), mutator.thread(), arguments...);
  }

  const std::shared_ptr<Emitter> emitter = make_emitter(GetParam().tool, heap.config());
  Emitter& gc = *emitter;
  detail::Builder& ops = gc.builder();  // for the plain instructions between Weir's operations
};

}  // namespace weir::test
