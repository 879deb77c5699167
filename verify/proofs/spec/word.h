// A stand-in for C++'s integers, on which the interpreter path's own source runs symbolically.
#pragma once

#include <compare>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <vector>

#include "verify/proofs/spec/specification.h"
#include "verify/proofs/terms/solver.h"

namespace weir::testing::proofs {

// The run in progress on this thread. Operators have no other way to reach it.
struct WordContext {
  World* world = nullptr;
  std::vector<std::shared_ptr<void>> cells;
  std::uint64_t callee = 0;  // the address that was last taken for a function
};
inline thread_local WordContext word_context;

template <class T>
class Word;

template <class T>
struct NativeOf {
  using Type = T;
};
template <class T>
struct NativeOf<Word<T>> {
  using Type = T;
};
// T, for a Word<T> or a T.
template <class T>
using Native = typename NativeOf<std::remove_cvref_t<T>>::Type;
template <class T>
concept AnyInteger = std::integral<Native<T>>;
template <class T>
concept AnyWord = !std::same_as<Native<T>, std::remove_cvref_t<T>>;

// A T that is a number, a term, or a cell of memory. Reading a cell loads, and assigning to it
// stores, so a reference to one acts as a reference into memory does.
//
// Words convert and promote as integers do. A comparison gives a bool, which the World decides.
template <class T>
class Word {
 public:
  static constexpr int kBytes = sizeof(T);
  static constexpr int kWidth = 8 * kBytes;
  // How far a pointer to a cell can be indexed.
  static constexpr std::uint64_t kMaxCells = 64;

  constexpr Word() = default;
  constexpr Word(std::integral auto number) : number_(static_cast<T>(number)) {}
  explicit Word(Term term) : term_(term) {}
  constexpr Word(const Word& other) : number_(other.number_) {
    if (!other.is_number()) term_ = other.term();
  }
  template <class U>
  explicit(sizeof(U) > sizeof(T)) constexpr Word(const Word<U>& other)
      : number_(static_cast<T>(other.number())) {
    if (other.is_number()) return;
    const Term bits = other.term();
    term_ = sizeof(U) > sizeof(T) ? extract(bits, 0, kWidth)
            : std::is_signed_v<U> ? sign_extend(bits, kWidth)
                                  : zero_extend(bits, kWidth);
  }
  ~Word() = default;

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): that is a load and a store
  constexpr Word& operator=(const Word& other) {
    if (address_.is_valid()) {
      word_context.world->store(address_, other.term());
    } else {
      term_ = other.is_number() ? Term() : other.term();
      number_ = other.number_;
    }
    return *this;
  }

  // `count` cells, from `address` up. They last until the run ends.
  static Word* cells_at(Term address, std::uint64_t count = 1) {
    const auto cells = std::make_shared<std::vector<Word>>(count);
    for (std::uint64_t i = 0; i < count; ++i) (*cells)[i].address_ = address + i * sizeof(T);
    word_context.cells.push_back(cells);
    return cells->data();
  }

  constexpr bool is_number() const { return !term_.is_valid() && !address_.is_valid(); }
  constexpr T number() const { return number_; }
  Term address() const { return address_; }
  Term term() const {
    if (address_.is_valid()) return word_context.world->load(address_, kBytes);
    return term_.is_valid() ? term_ : constant(static_cast<std::uint64_t>(number_), kWidth);
  }

  // A pointer to a cell reaches its neighbours, with an int for the subscript.
  const Word* operator&() const {
    return address_.is_valid() ? cells_at(address_, kMaxCells) : this;
  }
  Word* operator&() { return address_.is_valid() ? cells_at(address_, kMaxCells) : this; }
  operator std::ptrdiff_t() const
    requires std::same_as<T, int>
  {
    const std::uint64_t index = word_context.world->pin(term());
    if (index >= kMaxCells) throw Undecided{"the interpreter path has too large a subscript"};
    return static_cast<std::ptrdiff_t>(index);
  }

  constexpr Word& operator+=(const AnyInteger auto& other) { return *this = Word(*this + other); }
  constexpr Word& operator|=(const AnyInteger auto& other) { return *this = Word(*this | other); }
  constexpr Word& operator++() { return *this += 1; }
  constexpr Word& operator--() { return *this += -1; }

 private:
  T number_ = 0;
  Term term_;
  Term address_;
};

template <class A, class B>
concept WordOperands = AnyInteger<A> && AnyInteger<B> && (AnyWord<A> || AnyWord<B>);
template <class A, class B>
using Promoted = Word<decltype(Native<A>() + Native<B>())>;

// Each operator must be constexpr, as its callers are. Only numbers could be folded that early.
template <class Result, class A, class B, class Operation>
constexpr auto on_terms(const A& a, const B& b, Operation operation) {
  const Term left = Result(a).term();
  return operation(left, Result(b).term());
}

// Signed overflow wraps, where C++ leaves it undefined.
#define WEIR_WORD_OPERATOR(op)                                                                    \
  template <class A, class B>                                                                     \
    requires WordOperands<A, B>                                                                   \
  constexpr auto operator op(const A& a, const B& b) {                                            \
    return Promoted<A, B>(on_terms<Promoted<A, B>>(a, b, [](Term x, Term y) { return x op y; })); \
  }
WEIR_WORD_OPERATOR(+)
WEIR_WORD_OPERATOR(-)
WEIR_WORD_OPERATOR(*)
WEIR_WORD_OPERATOR(&)
WEIR_WORD_OPERATOR(|)
WEIR_WORD_OPERATOR(^)
#undef WEIR_WORD_OPERATOR

template <class T>
constexpr auto operator~(const Word<T>& a) {
  return a ^ Promoted<T, T>(-1);
}

// C++ leaves a shift by the width or more undefined.
template <class Result, class Count>
Term shift_count(const Count& count) {
  const Term bits = Word<std::uint64_t>(count).term();
  if (!word_context.world->decide(below(bits, std::uint64_t{Result::kWidth})))
    throw Undecided{"the interpreter path shifts a word by its width or more"};
  return extract(bits, 0, Result::kWidth);
}

template <class A, class B>
  requires WordOperands<A, B>
constexpr auto operator<<(const A& a, const B& count) {
  using Result = Promoted<A, A>;
  return Result(Result(a).term() << shift_count<Result>(count));
}

template <class A, class B>
  requires WordOperands<A, B>
constexpr auto operator>>(const A& a, const B& count) {
  using Result = Promoted<A, A>;
  const Term bits = Result(a).term();
  const Term by = shift_count<Result>(count);
  return Result(std::is_signed_v<Native<Result>> ? shift_right_signed(bits, by) : bits >> by);
}

template <class A, class B>
constexpr bool is_less(const A& a, const B& b) {
  return word_context.world->decide(on_terms<Promoted<A, B>>(a, b, [](Term x, Term y) {
    return std::is_signed_v<Native<Promoted<A, B>>> ? less(x, y) : below(x, y);
  }));
}

template <class A, class B>
constexpr bool is_equal(const A& a, const B& b) {
  return word_context.world->decide(
      on_terms<Promoted<A, B>>(a, b, [](Term x, Term y) { return equal(x, y); }));
}

// Each is one decision, where <=> takes two.
#define WEIR_WORD_COMPARISON(op, answer)               \
  template <class A, class B>                          \
    requires WordOperands<A, B>                        \
  constexpr bool operator op(const A& a, const B& b) { \
    return answer;                                     \
  }
WEIR_WORD_COMPARISON(==, is_equal(a, b))
WEIR_WORD_COMPARISON(<, is_less(a, b))
WEIR_WORD_COMPARISON(>, is_less(b, a))
WEIR_WORD_COMPARISON(<=, !is_less(b, a))
WEIR_WORD_COMPARISON(>=, !is_less(a, b))
#undef WEIR_WORD_COMPARISON

template <class A, class B>
  requires WordOperands<A, B>
constexpr std::strong_ordering operator<=>(const A& a, const B& b) {
  if (is_less(a, b)) return std::strong_ordering::less;
  return is_equal(a, b) ? std::strong_ordering::equal : std::strong_ordering::greater;
}

}  // namespace weir::testing::proofs
