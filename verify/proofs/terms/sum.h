// The normal form of sums, in which like parts cancel.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "verify/proofs/terms/pool.h"

namespace weir::testing::proofs {

// A constant, plus multiples of terms that are no sums.
class Sum {
 public:
  explicit Sum(int width) : width_(width) {}

  Sum& add(Term term, std::uint64_t factor) {
    if (term.value()) {
      constant_ += term.number() * factor;
    } else if (term.op() == Term::Op::kAdd) {
      add(term.operand(0), factor).add(term.operand(1), factor);
    } else if (term.op() == Term::Op::kMultiply && term.operand(1).value()) {
      add(term.operand(0), factor * term.operand(1).number());
    } else {
      auto part = std::ranges::find(parts_, term, &Part::term);
      if (part == parts_.end()) part = parts_.insert(part, {term, 0});
      part->factor = (part->factor + factor) & ones(width_);
      if (part->factor == 0) parts_.erase(part);
    }
    return *this;
  }

  Term term() {
    sort();
    Term sum;
    const auto append = [&](Term next) {
      sum = sum.is_valid() ? node_of(Term::Op::kAdd, width_, sum, next) : next;
    };
    for (const auto [term, factor] : parts_) {
      append(factor == 1 ? term
                         : node_of(Term::Op::kMultiply, width_, term, constant(factor, width_)));
    }
    if (parts_.empty() || (constant_ & ones(width_)) != 0) append(constant(constant_, width_));
    return sum;
  }

  // Leaves out all that is no multiple of 2 to the power of `bits`.
  Sum& keep_multiples(int bits) {
    std::erase_if(parts_,
                  [bits](const Part& part) { return std::countr_zero(part.factor) < bits; });
    constant_ &= ~ones(bits);
    return *this;
  }

  // Leaves out the constant, and all that `other` lacks.
  Sum& keep_shared_with(const Sum& other) {
    std::erase_if(parts_,
                  [&](const Part& part) { return std::ranges::count(other.parts_, part) == 0; });
    constant_ = 0;
    return *this;
  }

  // Two sides that are equal just if the sum is 0. A constant goes to the right.
  std::pair<Term, Term> sides() {
    sort();
    const auto is_negative = [this](const Part& part) { return part.factor >> (width_ - 1) != 0; };
    const bool is_flipped = !parts_.empty() && is_negative(parts_.front());
    const std::uint64_t sign = is_flipped ? ones(64) : 1;
    Sum left(width_);
    Sum right(width_);
    for (const Part& part : parts_) {
      is_negative(part) == is_flipped ? left.add(part.term, part.factor * sign)
                                      : right.add(part.term, -part.factor * sign);
    }
    right.constant_ = -constant_ * sign;
    return {left.term(), right.term()};
  }

 private:
  struct Part {
    Term term;
    std::uint64_t factor;

    bool operator==(const Part&) const = default;
  };
  void sort() {
    std::ranges::sort(parts_, {}, [](const Part& part) { return part.term.hash(); });
  }

  int width_;
  std::uint64_t constant_ = 0;
  std::vector<Part> parts_;
};

}  // namespace weir::testing::proofs
