#include "jit/llvm/whole_bits.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/PatternMatch.h>

#include "jit/llvm/flow.h"
#include "jit/llvm/references.h"
#include "jit/llvm/vocabulary.h"

namespace weir::ir {
namespace {

constexpr std::uint64_t kUntaggedBits = 0x0000'7fff'ffff'fff8;  // under every encoding

bool is_call_of(const llvm::Value& value, std::string_view verb) {
  const auto* const call = llvm::dyn_cast<llvm::Instruction>(&value);
  const std::optional<Operation> operation = call != nullptr ? operation_of(*call) : std::nullopt;
  return operation && operation->is(verb);
}

bool is_native_pointer(const llvm::Value& value) {
  return value.getType()->isPointerTy() && !is_reference(value.getType());
}

// Whether it is wrong for this operand to hold an address that has gone stale.
bool needs_current_address(const llvm::Use& operand) {
  const auto& user = llvm::cast<llvm::Instruction>(*operand.getUser());
  if (is_call_of(user, "use_thread")) return false;  // no thread is in the heap
  if (is_native_pointer(*operand)) return user.mayReadOrWriteMemory();
  if (const auto* const call = llvm::dyn_cast<llvm::CallBase>(&user))
    return is_runtime_call(*call) && call->isArgOperand(&operand);
  return plainly_written_value(user) == operand.get() && is_reference(place_of(user).getType());
}

// Whether `x code constant` has the address that x has. A pointer may also have moved to a field.
bool changes_only_tag(unsigned code, const llvm::APInt& constant, bool is_pointer,
                      const RefCodec& refs) {
  const llvm::APInt address = llvm::APInt(64, kUntaggedBits)
                                  .getLoBits(8 * refs.slot_bytes())
                                  .zextOrTrunc(constant.getBitWidth());
  if (code == llvm::Instruction::And) return address.isSubsetOf(constant);
  if (code == llvm::Instruction::Or || code == llvm::Instruction::Xor)
    return !address.intersects(constant);
  return (code == llvm::Instruction::Add || code == llvm::Instruction::Sub) &&
         (is_pointer || !address.intersects(constant) || !address.intersects(-constant));
}

// The operands whose address, if they held one, would be whole in the result.
llvm::ArrayRef<llvm::Use> whole_operands(const llvm::Instruction& step, bool is_pointer,
                                         const RefCodec& refs) {
  const llvm::ArrayRef<llvm::Use> operands(step.op_begin(), step.op_end());
  if (llvm::isa<llvm::SelectInst>(step)) return operands.drop_front();
  if (llvm::isa<llvm::GetElementPtrInst>(step)) return operands.take_front(is_pointer ? 1 : 0);
  if (llvm::isa<llvm::PHINode, llvm::FreezeInst, llvm::BitCastInst, llvm::IntToPtrInst,
                llvm::PtrToIntInst, llvm::TruncInst, llvm::ZExtInst, llvm::SExtInst>(step)) {
    return operands;
  }
  if (!step.isBinaryOp()) return {};
  const unsigned index = step.isCommutative() && llvm::isa<llvm::Constant>(operands[0]) ? 1 : 0;
  const auto* const constant = llvm::dyn_cast<llvm::ConstantInt>(operands[1 - index]);
  if (constant == nullptr ||
      !changes_only_tag(step.getOpcode(), constant->getValue(), is_pointer, refs))
    return {};
  return operands.slice(index, 1);
}

bool is_as_wide_as_a_slot(const llvm::Type& type, const RefCodec& refs) {
  return type.isPointerTy() ||
         (!type.isVectorTy() && type.getScalarSizeInBits() >= 8 * refs.slot_bytes());
}

// LLVM makes a mask of a cast to the width of a slot and back.
bool is_arithmetic(const llvm::Instruction& step, const RefCodec& refs) {
  namespace pm = llvm::PatternMatch;
  const std::uint64_t slot = llvm::maskTrailingOnes<std::uint64_t>(8 * refs.slot_bytes());
  return step.isBinaryOp() &&
         !pm::match(&step, pm::m_c_And(pm::m_Value(), pm::m_SpecificInt(slot)));
}

// The casts of references, and the instructions that may pass on their bits whole.
Instructions carriers_in(const llvm::Function& function, const RefCodec& refs) {
  Instructions carriers;
  for (const llvm::Instruction& cast : llvm::instructions(function)) {
    if (is_cast_of_reference(cast) && is_as_wide_as_a_slot(*cast.getType(), refs))
      carriers.insert(&cast);
  }
  for (std::size_t i = 0; i < carriers.size(); i++) {
    for (const llvm::Use& use : carriers[i]->uses()) {
      const auto& step = llvm::cast<llvm::Instruction>(*use.getUser());
      const llvm::ArrayRef<llvm::Use> sources = whole_operands(step, true, refs);
      if (!sources.empty() && sources.begin() <= &use && &use < sources.end() &&
          is_as_wide_as_a_slot(*step.getType(), refs)) {
        carriers.insert(&step);
      }
    }
  }
  return carriers;
}

// Follows the operand back to where its bits come from.
WholeBitsUse trace_back(llvm::Instruction& user, const llvm::Use& operand,
                        const Instructions& carriers, const RefCodec& refs) {
  WholeBitsUse use{.user = &user, .bits = operand, .makes_number = is_call_of(user, "number")};
  llvm::SmallVector<const llvm::Use*> links{&operand};
  llvm::SmallPtrSet<const llvm::Instruction*, 8> seen;
  for (std::size_t i = 0; i < links.size(); i++) {
    auto* const step = llvm::dyn_cast<llvm::Instruction>(links[i]->get());
    if (!carriers.contains(step)) {
      use.has_other_sources = true;
    } else if (!seen.insert(step).second) {
      continue;
    } else if (is_cast_of_reference(*step)) {
      use.casts.push_back(step);
    } else {
      const llvm::ArrayRef<llvm::Use> sources =
          whole_operands(*step, is_native_pointer(*operand), refs);
      use.has_other_sources |= sources.empty();
      use.has_arithmetic |= is_arithmetic(*step, refs) && !sources.empty();
      for (const llvm::Use& source : sources) links.push_back(&source);
    }
  }
  if (use.casts.empty()) return use;
  for (const llvm::Use* const link : links) {
    if (use.safepoint == nullptr &&
        carriers.contains(llvm::dyn_cast<llvm::Instruction>(link->get())))
      use.safepoint = find_before_use(*link, is_safepoint);
  }
  return use;
}

// Whether it is a branch that leads to `place` only if weir.is_ref is true of the Value.
bool admits_only_references(const llvm::Instruction& test, const llvm::Value& value,
                            const llvm::Instruction& place, const llvm::DominatorTree& dominators) {
  const auto* const branch = llvm::dyn_cast<llvm::BranchInst>(&test);
  return branch != nullptr && is_call_of(*branch->getCondition(), "is_ref") &&
         llvm::cast<llvm::CallBase>(branch->getCondition())->getArgOperand(0) == &value &&
         dominators.dominates(llvm::BasicBlockEdge(branch->getParent(), branch->getSuccessor(0)),
                              place.getParent());
}

}  // namespace

std::vector<WholeBitsUse> whole_bits_uses(llvm::Function& function, const RefCodec& refs) {
  std::vector<WholeBitsUse> uses;
  if (!refs.has_tags()) return uses;
  const Instructions carriers = carriers_in(function, refs);
  for (llvm::Instruction& user : llvm::instructions(function)) {
    for (const llvm::Use& operand : user.operands()) {
      if (!carriers.contains(llvm::dyn_cast<llvm::Instruction>(operand)) ||
          holds_reference(operand->getType()))
        continue;
      if (!is_call_of(user, "number") && !needs_current_address(operand)) continue;
      WholeBitsUse use = trace_back(user, operand, carriers, refs);
      if (!use.casts.empty() && (use.makes_number || use.safepoint != nullptr))
        uses.push_back(std::move(use));
    }
  }
  return uses;
}

bool is_shown_reference(const llvm::Value& value, const llvm::Instruction& place,
                        const llvm::DominatorTree& dominators) {
  if (llvm::isa<llvm::Constant>(value)) return false;
  bool is_shown = is_call_of(value, "box");
  llvm::SetVector<const llvm::Value*> dependents;
  dependents.insert(&value);
  for (std::size_t i = 0; i < dependents.size(); i++) {
    for (const llvm::User* const user : dependents[i]->users()) {
      const auto& next = llvm::cast<llvm::Instruction>(*user);
      if (&next == &place) continue;
      // Its tag may be tested after a time in memory.
      if (plainly_written_value(next) == dependents[i] && !is_reference(dependents[i]->getType()))
        return false;
      if (llvm::isa<llvm::BranchInst, llvm::SwitchInst, llvm::IndirectBrInst>(next)) {
        if (!admits_only_references(next, value, place, dominators)) return false;
        is_shown = true;
      }
      // A callee may test it, and throw.
      if (llvm::isa<llvm::CallBase>(next) && !operation_of(next) &&
          dominators.dominates(&next, &place)) {
        return false;
      }
      if (!is_call_of(next, "unbox")) dependents.insert(&next);
    }
  }
  return is_shown;
}

std::vector<NumberTest> number_tests(llvm::Function& function, const RefCodec& refs,
                                     bool tests_every_number) {
  std::vector<NumberTest> tests;
  for (llvm::Instruction& call : llvm::instructions(function)) {
    if (tests_every_number && is_call_of(call, "number"))
      tests.push_back({&call, call.getOperand(0)});
  }
  for (const WholeBitsUse& use : whole_bits_uses(function, refs)) {
    if (use.makes_number) {
      if (!tests_every_number && (use.safepoint != nullptr || !use.has_arithmetic))
        tests.push_back({use.user, use.bits});
    } else if (use.casts.size() == 1 && !use.has_other_sources) {
      // With another source, the cast need not be where these bits came from.
      tests.push_back({use.user, use.casts.front()});
    }
  }
  return tests;
}

}  // namespace weir::ir
