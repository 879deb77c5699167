// The interpreter path's own source, compiled a second time: in the namespace weir_symbolic, with
// Words for its integers and a World for its memory. So the specification cannot drift from what
// programs run, and they pay nothing for it.
//
// This redefines keywords, which is not conforming C++. Only specification.cpp includes it, and
// no other header may follow it there. Source that reaches memory in some other way does not
// compile.
#pragma once

// Every standard header of that source comes first, to be read as it is.
#include <atomic>
#include <compare>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "verify/proofs/spec/word.h"
#include "weir/detail/message.h"

namespace proofs = weir::testing::proofs;

// What `std::` finds first in that source.
namespace weir_symbolic::std {
using namespace ::std;

using word_u8 = proofs::Word<uint8_t>;
using word_u32 = proofs::Word<uint32_t>;
using word_u64 = proofs::Word<uint64_t>;
using word_i32 = proofs::Word<int32_t>;

template <class T>
concept integral = proofs::AnyInteger<T>;
template <class T>
using numeric_limits = ::std::numeric_limits<proofs::Native<T>>;

// A void* points to the cell of its first byte.
inline void* memset(void* place, int byte, const word_u64& size_bytes) {
  if (byte != 0) throw proofs::Undecided{"the interpreter path fills memory with other than 0"};
  proofs::word_context.world->zero(static_cast<word_u8*>(place)->address(), size_bytes.term());
  return place;
}
inline void* memcpy(void* place, const word_u64* word, int size_bytes) {
  proofs::word_context.world->store(static_cast<word_u8*>(place)->address(),
                                    extract(word->term(), 0, 8 * size_bytes));
  return place;
}

// A proof is about one thread.
inline void atomic_thread_fence(memory_order /*order*/) {}

}  // namespace weir_symbolic::std

namespace weir_symbolic {

template <class Function>
struct SymbolicEntry;
template <class Result, class... Arguments>
struct SymbolicEntry<Result(Arguments...)> {
  static Result call(Arguments... arguments);  // NOLINT(performance-unnecessary-value-param)
};

template <class Pointer>
Pointer symbolic_pointer(const std::word_u64& address) {
  using Pointee = std::remove_pointer_t<Pointer>;
  if constexpr (std::is_function_v<Pointee>) {
    proofs::word_context.callee = proofs::word_context.world->pin(address.term());
    return SymbolicEntry<Pointee>::call;
  } else {
    using Cell = std::conditional_t<std::is_void_v<Pointee>, std::word_u8, Pointee>;
    return Cell::cells_at(address.term());
  }
}

template <class Cell>
bool symbolic_compare_exchange(Cell* cell, Cell* expected, const Cell& desired) {
  const Cell seen = *cell;
  const bool is_expected = seen == *expected;
  is_expected ? * cell = desired : * expected = seen;
  return is_expected;
}

namespace detail {

// Leaves out the numbers, which may be terms.
[[noreturn]] void refuse(const auto&... pieces) {
  std::string text;
  const auto append = [&text]<class Piece>(const Piece& piece) {
    if constexpr (!std::integral<Piece>) text += piece;
  };
  (append(pieces), ...);
  weir::detail::refuse(text);
}

}  // namespace detail
}  // namespace weir_symbolic

// That source is linted as what it really is. Here a linter would take its words for large objects.
#pragma GCC system_header

// clang-format off
#define weir weir_symbolic
#define reinterpret_cast symbolic_pointer
#define sizeof(T) sizeof(proofs::Native<T>)
#define __atomic_load_n(cell, order) (*(cell))
#define __atomic_store_n(cell, word, order) (*(cell) = (word))
#define __atomic_exchange_n(cell, word, order) std::exchange(*(cell), word)
#define __atomic_compare_exchange_n(cell, expected, desired, ...) \
  symbolic_compare_exchange(cell, expected, desired)

// The order is that of their own includes. An enum's base must stay an integer, so bytes become
// words only where there is none, and the headers that hold nothing but constants keep theirs.
#include "weir/detail/limits.h"
#include "weir/facts.h"

#define uint64_t word_u64
#define uint32_t word_u32
#include "weir/value.h"
#include "weir/ref_codec.h"
#define int32_t word_i32
#define uint8_t word_u8
#include "weir/layout.h"
#undef uint64_t
#undef uint32_t
#undef int32_t
#undef uint8_t

#include "weir/recipe.h"
#include "weir/vm_config.h"
#include "weir/detail/interpreter_vm.h"
#define static_assert(...)  // of the size of a VmSpec
#include "src/config/fields.h"
#undef static_assert

#include "weir/detail/atomics.h"
namespace weir::detail {
// For a card's value, which comes from the config.
inline void atomic_write(Address card, std::uint8_t bits) { atomic_write<std::word_u8>(card, bits); }
}  // namespace weir::detail

#define uint64_t word_u64
#define uint32_t word_u32
#define int32_t word_i32
#define uint8_t word_u8
#include "weir/detail/basic_interpreter.h"
#include "src/config/interpreter_calls.cpp"
#undef uint64_t
#undef uint32_t
#undef int32_t
#undef uint8_t

#undef weir
#undef reinterpret_cast
#undef sizeof
#undef __atomic_load_n
#undef __atomic_store_n
#undef __atomic_exchange_n
#undef __atomic_compare_exchange_n
// clang-format on
