// Builds a function for this machine and a heap, from portable ops.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "jit/host/register_roles.h"
#include "stubs/builder.h"
#include "weir/emitter.h"
#include "weir/heap.h"

namespace weir::test {

// Unlike detail::kRegisters, these leave four temporaries, and save the frame pointer on both ISAs.
namespace reg {
using detail::kRegisters;
inline constexpr Reg kResult = kRegisters.c_result;
inline constexpr std::span kArguments = std::span(kRegisters.scratch).first<4>();
inline constexpr Reg kThread = kRegisters.thread;
inline constexpr Reg kSp = kRegisters.sp;
#if defined(__aarch64__)
inline constexpr std::array kTemps{Reg(9), Reg(10), Reg(11), Reg(12)};
inline constexpr std::array kScratch{Reg(0), Reg(1), Reg(2), Reg(3), Reg(4)};  // caller-saved
inline constexpr std::array kSaved{Reg(19), Reg(20), Reg(21), Reg(22), Reg(29)};
#else
inline constexpr std::array kTemps{Reg(10), Reg(11), Reg(8), Reg(9)};
inline constexpr std::array kScratch{Reg(0), Reg(6), Reg(2), Reg(1), Reg(7)};  // caller-saved
inline constexpr std::array kSaved{Reg(3), Reg(5), Reg(12), Reg(13), Reg(14)};
#endif
}  // namespace reg

struct CodeStyle {
  bool xbyak = false;  // where there is none, asmjit stands in
  bool force_slow_paths = false;
  bool trash_temps = true;
  bool check_facts = false;
  detail::OpFilter filter = {};
};

// Filters that take one half out of every barrier.
detail::OpFilter drop_card_marks();
detail::OpFilter drop_satb_logging();

// Emitted code whose first argument is the thread.
class Function {
 public:
  Function(Code code, std::uint32_t entry) : code_(std::move(code)), entry_(entry) {}

  // May collect, if the code does.
  template <class Result = std::uint64_t, class... Arguments>
  Result call(Mutator& mutator, Arguments... arguments) const {
    return mutator.call<Result>(code_.start() + entry_, mutator.thread(), arguments...);
  }

 private:
  Code code_;
  std::uint32_t entry_;
};

// Builds one Function, either between begin() and end(), or with callable().
class FunctionBuilder {
 public:
  static constexpr std::uint32_t kLocalBytes = 32;

  explicit FunctionBuilder(Heap& heap, const CodeStyle& style = {});

  Emitter& gc() { return *emitter_; }
  detail::Builder& ops() { return gc().builder(); }

  // Opens a frame. The three arguments after the thread go to the first three of reg::kSaved.
  void begin(std::string_view name);
  void return_value(detail::Operand value);
  Function end();
  // The same, but leaves the code for the caller to attach.
  Code end_unattached();

  Function callable(const Stub& stub);

 private:
  Function load(Label entry);

  Heap& heap_;
  std::unique_ptr<Emitter> emitter_;
  Label entry_;
};

}  // namespace weir::test
