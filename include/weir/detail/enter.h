// The entry trampoline: how C++ calls emitted code that has a frame. Mutator::call wraps it.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "weir/detail/frame_record.h"
#include "weir/value.h"

namespace weir::detail {

inline constexpr std::size_t kMaxEntryArguments = 6;

// An entry record, linked for as long as it lives. Unlinking it also drops the exit records that an
// exception has unwound.
class EntryRecord : public FrameRecord {
 public:
  EntryRecord(FrameRecord*& newest, Address function)
      : FrameRecord{newest, {}, {}}, newest_(newest), function_(function) {
    newest_ = this;
  }
  EntryRecord(const EntryRecord&) = delete;
  EntryRecord& operator=(const EntryRecord&) = delete;
  ~EntryRecord() { newest_ = previous; }

  Address function() const { return function_; }

 private:
  FrameRecord*& newest_;
  Address function_;
};

// Stores its own sp in `*sp`, and calls `function` with six arguments. A stack walk ends at the
// return address of that call.
extern "C" std::uint64_t weir_enter(Address function, const std::uint64_t* arguments, Address* sp);

// What the C convention passes in one general register.
template <class T>
concept Word = std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T> ||
               std::is_null_pointer_v<T> || std::is_same_v<T, Address> || std::is_same_v<T, Ref> ||
               std::is_same_v<T, Value> || std::is_same_v<T, Thread>;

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

// Calls `function(arguments...)` under an entry record. `newest` is the thread's word at
// VmSpec::frame_link_offset. May collect and throw, if the function does.
template <class Result = std::uint64_t, Word... Arguments>
  requires(std::is_void_v<Result> || Word<Result>)
Result enter(FrameRecord*& newest, Address function, Arguments... arguments) {
  static_assert(sizeof...(Arguments) <= kMaxEntryArguments, "at most six arguments");
  const std::array<std::uint64_t, kMaxEntryArguments> words{to_word(arguments)...};
  EntryRecord record(newest, function);
  [[maybe_unused]] const std::uint64_t result = weir_enter(function, words.data(), &record.sp);
  if constexpr (!std::is_void_v<Result>) return from_word<Result>(result);
}

}  // namespace weir::detail
