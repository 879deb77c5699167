// The proofs that some mutants do what the original does. Each names a pattern of ops, not a
// recipe's op number, so a changed recipe loses its proof unless the argument still holds.

#include "verify/mutants/equivalence.h"

#include <algorithm>
#include <span>
#include <string_view>

namespace weir::testing {
namespace {

using detail::Op;
using detail::OpCode;

// Whether `next` is `dst = dst <code> immediate`, on the result of `op`.
bool continues(const Op& op, const Op& next, OpCode code) {
  return next.code == code && next.a == op.dst && next.dst == op.dst && !next.b.is_reg();
}

const char* of_constant_plus_one(const Op& op, const Op& next, const VmSpec& spec) {
  const RefCodec& refs = spec.refs;
  if (op.code == OpCode::kAdd && op.b.imm == -refs.base.bits() &&
      continues(op, next, OpCode::kShiftRight) && refs.shift > 0 && next.b.imm == refs.shift) {
    return "an aligned address loses the added 1 in the shift that compresses it";
  }
  if (op.code == OpCode::kAnd && continues(op, next, OpCode::kOr) &&
      ((op.b.imm ^ (op.b.imm + 1)) & ~next.b.imm) == 0) {
    return "the next op sets each bit that the changed mask treats differently";
  }
  if (op.code == OpCode::kShiftRight && next.name != nullptr &&
      std::string_view(next.name) == "overlaps") {
    return "more copies go backward, which is right for any target above its source";
  }
  return nullptr;
}

}  // namespace

const char* equivalence_of(const Mutation& mutation, const std::vector<Op>& ops, Isa isa,
                           const VmSpec& spec) {
  const Op& op = mutation.original;
  if (mutation.kind == Mutation::Kind::kShiftImmediate && mutation.index + 1 < ops.size()) {
    return of_constant_plus_one(op, ops[mutation.index + 1], spec);
  }

  const auto is_atomic = [](const Op& one) {
    return one.code == OpCode::kExchange || one.code == OpCode::kCompareAndSwap;
  };
  if (op.code == OpCode::kStoreLoadFence && isa == Isa::kX64 &&
      std::ranges::any_of(std::span(ops).first(mutation.index), is_atomic)) {
    return "the locked instruction that wrote the slot is a StoreLoad fence on x86-64";
  }
  return nullptr;
}

}  // namespace weir::testing
