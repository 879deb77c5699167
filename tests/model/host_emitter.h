// An emitter for this machine, with its registers named by role.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "stubs/builder.h"
#include "weir/emitter.h"
#include "weir/heap.h"

namespace weir::test {

namespace reg {
#if defined(__aarch64__)
inline constexpr Reg kResult{0};
inline constexpr std::array kArguments{Reg(0), Reg(1), Reg(2), Reg(3)};
inline constexpr std::array kTemps{Reg(9), Reg(10), Reg(11), Reg(12)};
inline constexpr std::array kScratch{Reg(0), Reg(1), Reg(2), Reg(3), Reg(4)};  // caller-saved
inline constexpr std::array kSaved{Reg(19), Reg(20), Reg(21), Reg(22), Reg(29)};
inline constexpr Reg kThread{28};
inline constexpr Reg kSp{31};
#else
inline constexpr Reg kResult{0};
inline constexpr std::array kArguments{Reg(7), Reg(6), Reg(2), Reg(1)};
inline constexpr std::array kTemps{Reg(10), Reg(11), Reg(8), Reg(9)};
inline constexpr std::array kScratch{Reg(0), Reg(6), Reg(2), Reg(1), Reg(7)};  // caller-saved
inline constexpr std::array kSaved{Reg(3), Reg(5), Reg(12), Reg(13), Reg(14)};
inline constexpr Reg kThread{15};
inline constexpr Reg kSp{4};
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
class HostEmitter {
 public:
  static constexpr std::uint32_t kLocalBytes = 32;

  explicit HostEmitter(Heap& heap, const CodeStyle& style = {});
  ~HostEmitter();

  Emitter& gc();
  detail::Builder& ops() { return gc().builder(); }

  // Opens a frame. The three arguments after the thread go to the first three of reg::kSaved.
  void begin(std::string_view name);
  void return_value(detail::Operand value);
  Function end();

  Function callable(const Stub& stub);

 private:
  Function load(Label entry);

  struct Parts;
  Heap& heap_;
  std::unique_ptr<Parts> parts_;
  Label entry_;
};

}  // namespace weir::test
