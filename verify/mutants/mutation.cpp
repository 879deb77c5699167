#include "verify/mutants/mutation.h"

#include <array>
#include <utility>

#include "stubs/recipes.h"
#include "weir/detail/message.h"

namespace weir::testing {
namespace {

using detail::concat;
using detail::Cond;
using detail::Op;
using detail::OpCode;
using Kind = Mutation::Kind;

bool is_conditional(const Op& op) {
  return op.code == OpCode::kBranch || op.code == OpCode::kBranchMem;
}
bool is_arithmetic(const Op& op) {
  return op.code >= OpCode::kAdd && op.code <= OpCode::kShiftRight;
}
bool is_store(const Op& op) {
  return op.code == OpCode::kStore || op.code == OpCode::kStoreRelease;
}

bool has_immediate(const Op& op) {
  const bool has_argument =
      op.code == OpCode::kSlowCall && argument_count(static_cast<detail::EntryId>(op.index)) > 0;
  return !op.b.is_reg() && (op.code == OpCode::kMove || is_store(op) || is_arithmetic(op) ||
                            is_conditional(op) || has_argument);
}

// Swaps two registers whose order matters, if the op has such.
bool swap_registers(Op& op) {
  const auto swap = [](Reg& one, Reg& other) {
    if (!one.is_valid() || !other.is_valid() || one == other) return false;
    std::swap(one, other);
    return true;
  };
  switch (op.code) {
    case OpCode::kBranch:
      return op.cond >= Cond::kBelow && op.cond <= Cond::kSignedGreaterOrEqual &&
             swap(op.a, op.b.reg);
    case OpCode::kCompareAndSwap:
      return swap(op.a, op.b.reg);
    case OpCode::kSlowCall:
      return swap(op.b.reg, op.mem.base);
    case OpCode::kMove:
      return swap(op.dst, op.b.reg);
    default:
      if (is_arithmetic(op)) return swap(op.dst, op.a);
      return swap(op.mem.base, op.dst.is_valid() ? op.dst : op.b.reg);
  }
}

std::string describe_op(const Op& op, Isa isa) {
  const auto reg = [isa](Reg one) { return name_of(isa, one); };
  const std::string b = op.b.is_reg()     ? reg(op.b.reg)
                        : op.b.imm < 4096 ? concat(op.b.imm)
                                          : detail::hex(op.b.imm);
  std::string address = reg(op.mem.base);
  if (op.mem.index.is_valid())
    address += concat(" + ", reg(op.mem.index), " * ", 1 << op.mem.shift);
  if (op.mem.displacement != 0) address += concat(" + ", op.mem.displacement);
  const std::string memory = concat("[", address, "]");

  constexpr std::array kOperators{" + ", " - ", " * ", " & ", " | ", " ^ ", " << ", " >> "};
  constexpr std::array kConditions{" == ", " != ", " < ",  " >= ",    " > ",
                                   " <= ", " < ",  " >= ", " lacks ", " has "};
  const auto code = static_cast<std::size_t>(op.code);
  if (is_arithmetic(op)) {
    return concat(reg(op.dst), " = ", reg(op.a), kOperators.at(code - std::size_t(OpCode::kAdd)),
                  b);
  }
  if (is_conditional(op)) {
    return concat("if ", op.code == OpCode::kBranch ? reg(op.a) : memory,
                  kConditions.at(std::size_t(op.cond)), b, ": ",
                  op.name != nullptr ? op.name : "branch");
  }
  // clang-format off
  switch (op.code) {
    case OpCode::kMove: return concat(reg(op.dst), " = ", b);
    case OpCode::kAddress: return concat(reg(op.dst), " = ", address);
    case OpCode::kLoad: return concat(reg(op.dst), " = ", memory);
    case OpCode::kLoadAcquire: return concat(reg(op.dst), " = acquire ", memory);
    case OpCode::kLoadWord: return concat(reg(op.dst), " = a patch site");
    case OpCode::kStore: return concat(memory, " = ", b);
    case OpCode::kStoreRelease: return concat("release ", memory, " = ", b);
    case OpCode::kAddMem: return concat(reg(op.dst), " += ", memory);
    case OpCode::kExchange: return concat(reg(op.dst), " = exchange ", memory, ", ", b);
    case OpCode::kCompareAndSwap: return concat(reg(op.dst), " = cas ", memory, ", ", reg(op.a), ", ", b);
    case OpCode::kStoreStoreFence: return "StoreStore fence";
    case OpCode::kStoreLoadFence: return "StoreLoad fence";
    case OpCode::kSlowCall: return concat("call ", name_of(static_cast<detail::EntryId>(op.index)));
    case OpCode::kJump: return "jump";
    default: return concat("op code ", code);
  }
  // clang-format on
}

}  // namespace

bool Mutation::is_of_ordering() const {
  return kind == Kind::kWeakenOrder || original.code == OpCode::kStoreStoreFence ||
         original.code == OpCode::kStoreLoadFence;
}

void Mutation::apply(std::vector<Op>& hot, std::vector<Op>& cold) const {
  std::vector<Op>& ops = index < hot.size() ? hot : cold;
  const auto at =
      ops.begin() + static_cast<std::ptrdiff_t>(index < hot.size() ? index : index - hot.size());
  if (replacement) {
    // A label belongs to the buffer that it was made for.
    const Label label = at->label;
    *at = *replacement;
    at->label = label;
  } else {
    ops.erase(at);
  }
}

std::vector<Mutation> mutations_of(const std::vector<Op>& ops) {
  std::vector<Mutation> mutations;
  for (std::size_t index = 0; index < ops.size(); ++index) {
    const Op& op = ops[index];
    if (op.code == OpCode::kBind || op.code == OpCode::kMark) continue;
    mutations.push_back({Kind::kDrop, index, op, {}});

    const auto add_if = [&](bool applies, Kind kind, const auto& change) {
      Op changed = op;
      if (applies && change(changed)) mutations.push_back({kind, index, op, changed});
    };
    add_if(is_conditional(op), Kind::kInvert,
           [](Op& it) { return it.cond = negate(it.cond), true; });
    add_if(has_immediate(op), Kind::kShiftImmediate, [](Op& it) { return ++it.b.imm, true; });
    add_if(op.mem.base.is_valid() && op.code != OpCode::kSlowCall, Kind::kShiftDisplacement,
           [](Op& it) { return it.mem.displacement += it.bytes, true; });
    add_if(true, Kind::kSwapRegisters, swap_registers);
    add_if(op.code == OpCode::kLoadAcquire || op.code == OpCode::kStoreRelease, Kind::kWeakenOrder,
           [](Op& it) { return it.code = is_store(it) ? OpCode::kStore : OpCode::kLoad, true; });
  }
  return mutations;
}

std::string describe(const Mutation& mutation, Isa isa) {
  constexpr std::array kVerbs{"drop",
                              "invert",
                              "shift the constant of",
                              "shift the displacement of",
                              "swap two registers of",
                              "weaken the order of"};
  return concat(kVerbs.at(static_cast<std::size_t>(mutation.kind)), " op ", mutation.index, ", `",
                describe_op(mutation.original, isa), "`");
}

}  // namespace weir::testing
