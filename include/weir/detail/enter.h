// The entry trampoline: how C++ calls emitted code that has a frame. Mutator::call wraps it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "weir/detail/frame_record.h"
#include "weir/operands.h"
#include "weir/value.h"

namespace weir::detail {

// The most words that weir_enter passes. Any other call goes through weir_enter_wide.
inline constexpr std::size_t kMaxEntryArguments = 6;

// An entry record, linked for as long as it lives. Unlinking it also drops the exit records that an
// exception has unwound.
class EntryRecord : public FrameRecord {
 public:
  EntryRecord(FrameRecord*& newest, Address function)
      : FrameRecord{newest, {}, {}}, newest_(&newest), function_(function) {
    newest = this;
  }
  EntryRecord(const EntryRecord&) = delete;
  EntryRecord& operator=(const EntryRecord&) = delete;
  ~EntryRecord() { *newest_ = previous; }

  Address function() const { return function_; }
  // For a stack that moves to another thread.
  void move_to(FrameRecord*& newest) { newest_ = &newest; }

 private:
  FrameRecord** newest_;
  Address function_;
};

// The entry record of a call through weir_enter_wide.
struct WideEntryRecord : EntryRecord {
  WideEntryRecord(FrameRecord*& newest, Address function, std::uint32_t argument_bytes)
      : EntryRecord(newest, function), stack_argument_bytes(argument_bytes) {}

  std::uint32_t stack_argument_bytes;
};

// Stores its own sp in `*sp`, and calls `function` with six arguments. A stack walk ends at the
// return address of that call.
extern "C" std::uint64_t weir_enter(Address function, const std::uint64_t* arguments, Address* sp);

// The first result register of each kind.
struct WideResult {
  std::uint64_t general;
  double vector;
};

// The same for any arguments, which are the words of a WideArguments. `stack_bytes` is a multiple
// of 16, and `*sp` is the address of the first argument on the stack.
extern "C" WideResult weir_enter_wide(Address function, const std::uint64_t* arguments, Address* sp,
                                      std::uint64_t stack_bytes);

// What the C convention passes in one general register.
template <class T>
concept Word = std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T> ||
               std::is_null_pointer_v<T> || std::is_same_v<T, Address> || std::is_same_v<T, Ref> ||
               std::is_same_v<T, Value> || std::is_same_v<T, Thread>;

// And in one vector register.
template <class T>
concept Floating = std::is_same_v<T, float> || std::is_same_v<T, double>;

template <class T>
concept Scalar = Word<T> || Floating<T>;

template <Word T>
std::uint64_t to_word(T argument) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    return static_cast<std::uint64_t>(argument);
  } else {
    return std::bit_cast<std::uint64_t>(argument);
  }
}

// The bits of a register above a narrow result are undefined.
template <Word T>
T from_word(std::uint64_t word) {
  if constexpr (std::is_same_v<T, bool>) {
    return static_cast<std::uint8_t>(word) != 0;
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(from_word<std::underlying_type_t<T>>(word));
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(word);
  } else {
    return std::bit_cast<T>(word);
  }
}

// A float is the low half of its register or stack word.
template <Floating T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <Floating T>
std::uint64_t to_word(T argument) {
  return std::bit_cast<BitsOf<T>>(argument);
}

template <Floating T>
T from_word(std::uint64_t word) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(word));
}

// Arguments in their places: eight words for the general registers, eight for the vector registers,
// and then the stack.
template <Scalar... Arguments>
class WideArguments {
  static constexpr std::size_t kGeneralCount = kHostIsa == Isa::kX64 ? 6 : 8;
  static constexpr std::size_t kVectorCount = 8;
  static constexpr std::size_t kFirstVector = 8;
  static constexpr std::size_t kFirstOnStack = kFirstVector + kVectorCount;

  static constexpr std::size_t excess(std::size_t count, std::size_t room) {
    return count > room ? count - room : 0;
  }
  static constexpr std::size_t kFloatingCount = (std::size_t{Floating<Arguments>} + ... + 0);
  static constexpr std::size_t kStackCount =
      excess(kFloatingCount, kVectorCount) +
      excess(sizeof...(Arguments) - kFloatingCount, kGeneralCount);

 public:
  static constexpr std::uint32_t kStackBytes = 8 * kStackCount;
  static constexpr std::uint32_t kPaddedStackBytes = (kStackBytes + 15) & ~15U;

  explicit WideArguments(Arguments... arguments) { (add(arguments), ...); }

  const std::uint64_t* words() const { return words_.data(); }

 private:
  template <class T>
  void add(T argument) {
    std::size_t& next = Floating<T> ? next_vector_ : next_general_;
    const std::size_t end = Floating<T> ? kFirstOnStack : kGeneralCount;
    words_[next < end ? next++ : next_on_stack_++] = to_word(argument);
  }

  std::array<std::uint64_t, kFirstOnStack + kPaddedStackBytes / 8> words_{};
  std::size_t next_general_ = 0;
  std::size_t next_vector_ = kFirstVector;
  std::size_t next_on_stack_ = kFirstOnStack;
};

template <class Result, Scalar... Arguments>
Result enter_wide(FrameRecord*& newest, Address function, Arguments... arguments) {
  using Placed = WideArguments<Arguments...>;
  const Placed placed(arguments...);
  WideEntryRecord record(newest, function, Placed::kStackBytes);
  [[maybe_unused]] const WideResult result =
      weir_enter_wide(function, placed.words(), &record.sp, Placed::kPaddedStackBytes);
  if constexpr (!std::is_void_v<Result>) {
    return from_word<Result>(Floating<Result> ? to_word(result.vector) : result.general);
  }
}

// Calls `function(arguments...)` under an entry record. `newest` is the thread's word at
// VmSpec::frame_link_offset. May collect and throw, if the function does.
template <class Result = std::uint64_t, Scalar... Arguments>
  requires(std::is_void_v<Result> || Scalar<Result>)
Result enter(FrameRecord*& newest, Address function, Arguments... arguments) {
  if constexpr (sizeof...(Arguments) > kMaxEntryArguments ||
                (Floating<Arguments> || ... || Floating<Result>)) {
    return enter_wide<Result>(newest, function, arguments...);
  } else {
    const std::array<std::uint64_t, kMaxEntryArguments> words{to_word(arguments)...};
    EntryRecord record(newest, function);
    [[maybe_unused]] const std::uint64_t result = weir_enter(function, words.data(), &record.sp);
    if constexpr (!std::is_void_v<Result>) return from_word<Result>(result);
  }
}

}  // namespace weir::detail
