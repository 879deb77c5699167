// LLVM relocates only SSA values of ptr addrspace(1), and takes each that it did not see derived to
// point at an object. Anything else goes stale in silence, so it is refused here.
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/KnownBits.h>

#include "jit/llvm/checks.h"
#include "jit/llvm/flow.h"
#include "jit/llvm/references.h"
#include "jit/llvm/vocabulary.h"
#include "jit/llvm/whole_bits.h"
#include "weir/vm_config.h"

namespace weir::ir {
namespace {

using detail::concat;

// Whether no word that has these bits is a reference.
bool rules_out_tag(const llvm::KnownBits& known, const RefCodec& refs) {
  const llvm::KnownBits word = known.zextOrTrunc(64);
  if (word.isZero()) return true;
  const std::uint64_t least = word.One.getZExtValue() & refs.tag_mask;
  const std::uint64_t most = ~word.Zero.getZExtValue() & refs.tag_mask;
  if (refs.tag_range != 0) return most < refs.tag_bits || least > refs.tag_bits + refs.tag_range;
  return (least & ~refs.tag_bits) != 0 || (refs.tag_bits & ~most) != 0;
}

// LLVM's own analysis looks through only one phi, and an optimiser may have added more.
bool is_surely_number(const llvm::Value& integer, const RefCodec& refs,
                      const llvm::DataLayout& layout) {
  llvm::SetVector<const llvm::Value*> sources;
  sources.insert(&integer);
  for (std::size_t i = 0; i < sources.size(); i++) {
    if (rules_out_tag(llvm::computeKnownBits(sources[i], layout), refs)) continue;
    if (!llvm::isa<llvm::PHINode, llvm::SelectInst>(sources[i])) return false;
    const auto& choice = llvm::cast<llvm::User>(*sources[i]);
    const std::size_t condition_count = llvm::isa<llvm::SelectInst>(choice) ? 1 : 0;
    for (const llvm::Use& source : llvm::drop_begin(choice.operands(), condition_count))
      sources.insert(source);
  }
  return true;
}

// LLVM cannot relocate anything for such a pad.
bool is_typed_pad(const llvm::Instruction& pad) {
  return llvm::isa<llvm::LandingPadInst>(pad) && !pad.getType()->isTokenTy() &&
         llvm::any_of(llvm::predecessors(pad.getParent()), [](const llvm::BasicBlock* block) {
           return is_safepoint(*block->getTerminator());
         });
}

bool returns_twice(const llvm::Instruction& instruction) {
  const auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call != nullptr && call->hasFnAttr(llvm::Attribute::ReturnsTwice);
}

// Whether it is an operand of a call that still has it after objects have moved.
bool is_kept_by_call(const llvm::Use& use) {
  const auto* const call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
  if (call == nullptr || !may_collect(*call)) return false;
  if (call->isBundleOperand(&use)) return true;
  const llvm::Function* const callee = call->getCalledFunction();
  return callee != nullptr && use.getOperandNo() < callee->arg_size() &&
         !call->isByValArgument(use.getOperandNo()) &&
         find_while_live(*callee->getArg(use.getOperandNo()), is_safepoint) != nullptr;
}

std::string name_in_listing(const llvm::Value& value) {
  std::string name;
  llvm::raw_string_ostream out(name);
  value.printAsOperand(out, /*PrintType=*/false);
  return name;
}

class ReferenceChecker {
 public:
  ReferenceChecker(llvm::Function& function, const RefCodec& refs)
      : function_(function),
        refs_(refs),
        origins_(function),
        has_second_entry_(llvm::any_of(llvm::instructions(function), [](const auto& instruction) {
          return is_typed_pad(instruction) || returns_twice(instruction);
        })) {}

  void check() const {
    for (const llvm::Argument& parameter : function_.args()) check_life(parameter);
    for (const llvm::Instruction& instruction : llvm::instructions(function_)) {
      check_memory(instruction);
      check_copy(instruction);
      check_source(instruction);
      check_operands(instruction);
      check_life(instruction);
    }
    check_bare_addresses();
    check_whole_bits();
  }

 private:
  // ---- Memory

  void check_memory(const llvm::Instruction& access) const {
    const llvm::Value* const written = plainly_written_value(access);
    if (written == nullptr && !llvm::isa<llvm::LoadInst>(access)) return;
    if (!holds_reference((written != nullptr ? written : &access)->getType())) return;

    const llvm::Value& place = place_of(access);
    if (!is_reference(place.getType())) return check_outside_heap(access, place);
    if (refs_.slot_bytes() != sizeof(Value)) {
      refuse_at(access, concat("a slot has 4 bytes under the encoding ", name_of(refs_.encoding),
                               ": use weir.load, weir.store and their kin"));
    }
    if (written != nullptr) check_role(access, *written, Role::kValue);
  }

  static void check_outside_heap(const llvm::Instruction& access, const llvm::Value& place) {
    const llvm::Value* const memory = llvm::getUnderlyingObject(&place);
    const auto* const global = llvm::dyn_cast<llvm::GlobalVariable>(memory);
    // LLVM makes such a table of a switch that chooses among numbers.
    if (global != nullptr && global->isConstant() && global->hasInitializer() &&
        llvm::isa<llvm::LoadInst>(access)) {
      return;
    }
    const char* const where = llvm::isa<llvm::AllocaInst>(memory) ? "an alloca"
                              : global != nullptr                 ? "a global"
                                                                  : "memory outside the heap";
    refuse_at(access, concat("a reference in ", where, " would go stale: keep it in an SSA value, ",
                             "or in a root with weir.load_root and weir.store_root"));
  }

  // Front ends copy a struct in this way, and then no load or store shows its references.
  void check_copy(const llvm::Instruction& instruction) const {
    const auto* const copy = llvm::dyn_cast<llvm::MemTransferInst>(&instruction);
    const auto* const bytes = copy ? llvm::dyn_cast<llvm::ConstantInt>(copy->getLength()) : nullptr;
    if (bytes == nullptr) return;
    for (const llvm::Value* const end : {copy->getDest(), copy->getSource()}) {
      const auto* const variable = llvm::dyn_cast<llvm::AllocaInst>(end);
      if (variable != nullptr && holds_reference(variable->getAllocatedType()) &&
          variable->getAllocationSize(layout()) ==
              llvm::TypeSize::getFixed(bytes->getZExtValue())) {
        refuse_at(*copy,
                  "a reference in an alloca would go stale: copy the variable with a load and a "
                  "store of its type");
      }
    }
  }

  // ---- Where references come from

  void check_source(const llvm::Instruction& source) const {
    if (!holds_reference(source.getType())) return;
    if (llvm::isa<llvm::ScalableVectorType>(source.getType()))
      refuse_at(source, "a stack map cannot describe a scalable vector of references");
    if (llvm::isa<llvm::IntToPtrInst>(source)) return check_number(source);
    if (llvm::isa<llvm::AddrSpaceCastInst, llvm::VAArgInst, llvm::AllocaInst>(source))
      refuse_at(source, "this makes a reference of something that no collection has updated");

    const auto* const call = llvm::dyn_cast<llvm::CallBase>(&source);
    if (call != nullptr && (call->isInlineAsm() || call->getIntrinsicID() != 0)) {
      refuse_at(source,
                "LLVM would take the result for an object of its own: derive a pointer with "
                "getelementptr, and take a tag off with weir.unbox");
    }
    if (call != nullptr && gives_ref(*call) && !call->getType()->isPointerTy())
      refuse_at(source, "\"weir-ref\" is for one reference, and not for a vector");
  }

  void check_number(const llvm::Instruction& cast) const {
    if (!refs_.has_tags()) {
      refuse_at(cast,
                "a reference that passes through an integer may be stale: keep it as a "
                "ptr addrspace(1), and derive pointers with getelementptr");
    }
    if (is_surely_number(*cast.getOperand(0), refs_, layout())) return;
    refuse_at(cast,
              "a reference that passes through an integer may be stale: use weir.box or "
              "weir.unbox for an object, and weir.number for anything else");
  }

  // ---- Where they go

  void check_role(const llvm::Instruction& user, const llvm::Value& operand, Role role) const {
    if (role != Role::kValue && role != Role::kObject) return;
    const auto refuse_operand = [&](std::string_view fault) {
      refuse_at(user, concat(name_in_listing(operand), fault));
    };
    if (origins_.may_be(operand, Origins::kInterior))
      refuse_operand(" may point inside an object, where the object itself is needed");
    if (!refs_.has_tags()) return;
    if (role == Role::kValue && origins_.may_be(operand, Origins::kRef))
      refuse_operand(" may have no tag, where a Value is needed: use weir.box");
    if (role == Role::kObject && origins_.may_be(operand, Origins::kValue))
      refuse_operand(" may have a tag, where a Ref is needed: use weir.unbox");
  }

  void check_operands(const llvm::Instruction& user) const {
    for (const llvm::Value* const operand : user.operand_values()) {
      if (llvm::isa<llvm::Constant>(operand) && is_reference(operand->getType()) &&
          llvm::isa<llvm::GlobalValue>(llvm::getUnderlyingObject(operand))) {
        refuse_at(user, "a global is no object of the heap, and cannot be in its address space");
      }
    }
    if (const auto* const call = llvm::dyn_cast<llvm::CallBase>(&user)) {
      check_arguments(*call);
    } else if (llvm::isa<llvm::InsertValueInst>(user)) {
      check_role(user, *user.getOperand(1), Role::kValue);
    } else if (llvm::isa<llvm::ReturnInst>(user) && user.getNumOperands() == 1) {
      const bool is_ref = function_.getAttributes().hasRetAttr(kRefAttribute);
      check_role(user, *user.getOperand(0), is_ref ? Role::kObject : Role::kValue);
    }
  }

  void check_arguments(const llvm::CallBase& call) const {
    const std::optional<Operation> operation = operation_of(call);
    // Any other callee is done with its arguments before objects move, or roots them itself.
    const bool lists_arguments = may_collect(call) && !is_runtime_call(call);
    for (unsigned i = 0; i < call.arg_size(); i++) {
      const Role role = operation            ? operation->parameter(i)
                        : takes_ref(call, i) ? Role::kObject
                        : lists_arguments    ? Role::kValue
                                             : Role::kAnyPointer;
      check_role(call, *call.getArgOperand(i), role);
    }
    if (const auto bundle = call.getOperandBundle(llvm::LLVMContext::OB_deopt)) {
      for (const llvm::Use& input : bundle->Inputs) check_role(call, *input, Role::kValue);
    }
    if (call.getIntrinsicID() != 0 && call.mayWriteToMemory() && !call.arg_empty()) {
      const llvm::Type* const data = call.getArgOperand(0)->getType();
      if (data->isVectorTy() && is_reference(data))
        refuse_at(call, "this would write references with no barrier");
    }
  }

  // ---- What they outlive

  void check_life(const llvm::Value& value) const {
    if (!holds_reference(value.getType())) return;
    if (!is_reference(value.getType())) {
      refuse_if_live(value, is_safepoint,
                     ", which has a reference inside a struct or an array, would go stale here: "
                     "take it apart with extractvalue first");
    }
    if (!has_second_entry_) return;
    refuse_if_live(value, is_typed_pad,
                   " is live here, and LLVM can relocate it only for a `landingpad token`");
    refuse_if_live(value, returns_twice, " would be stale when this returns a second time");
  }

  static void refuse_if_live(const llvm::Value& value, bool (*matches)(const llvm::Instruction&),
                             std::string_view fault) {
    if (const llvm::Instruction* const place = find_while_live(value, matches))
      refuse_at(*place, concat(name_in_listing(value), fault));
  }

  // ---- Their bits

  void check_bare_addresses() const {
    // Under tags, the bits of a Value are the only way to read a number.
    const Instructions addresses = bare_addresses(function_, [&](const llvm::Instruction& cast) {
      const llvm::Value& pointer = *cast.getOperand(0);
      return origins_.may_be(pointer, Origins::kInterior) ||
             origins_.may_be(pointer, Origins::kRef) ||
             ((!refs_.has_tags() || llvm::isa<llvm::AddrSpaceCastInst>(cast)) &&
              origins_.may_be(pointer, Origins::kValue));
    });
    for (const llvm::Instruction* const address : addresses) check_bare_address(*address, true);
    if (!refs_.has_tags()) return;
    for (const llvm::Instruction* const bits :
         bare_addresses(function_, [](const llvm::Instruction&) { return true; })) {
      check_bare_address(*bits, false);
    }
  }

  static void check_bare_address(const llvm::Instruction& address, bool is_surely_address) {
    for (const llvm::User* const user : address.users()) {
      const auto* const offset = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
      if (offset != nullptr && is_reference(offset->getType()) &&
          (is_surely_address || llvm::isa<llvm::Constant>(offset->getPointerOperand()))) {
        refuse_at(*offset, "the offset comes from an address, so it is wrong once objects move");
      }
    }
    if (!is_surely_address) return;
    if (const llvm::Instruction* const safepoint = find_while_live(address, is_safepoint))
      refuse_stale(address, "this address", *safepoint);
    for (const llvm::Use& use : address.uses()) {
      if (is_kept_by_call(use))
        refuse_stale(address, "this address", llvm::cast<llvm::Instruction>(*use.getUser()));
    }
  }

  [[noreturn]] static void refuse_stale(const llvm::Instruction& place, std::string_view what,
                                        const llvm::Instruction& safepoint) {
    refuse_at(place, concat(what, " would go stale at `", text_of(safepoint),
                            "`: only a ptr addrspace(1) may live across a safepoint"));
  }

  // What cannot be shown wrong here is tested at run time.
  void check_whole_bits() const {
    const std::vector<WholeBitsUse> uses = whole_bits_uses(function_, refs_);
    if (uses.empty()) return;
    const llvm::DominatorTree dominators(function_);
    for (const WholeBitsUse& use : uses) {
      const bool is_of_references =
          !use.has_other_sources && llvm::all_of(use.casts, [&](const llvm::Instruction* cast) {
            return is_shown_reference(*cast->getOperand(0), *use.user, dominators);
          });
      if (!use.makes_number && is_of_references)
        refuse_stale(*use.user, "the address in " + name_in_listing(*use.bits), *use.safepoint);
      if (use.makes_number && (is_of_references || tags_an_address(use)) &&
          !is_surely_number(*use.bits, refs_, layout())) {
        refuse_at(*use.user, concat(name_in_listing(*use.bits),
                                    " has the bits of a reference: keep a Value as a ",
                                    "ptr addrspace(1), and tag a Ref with weir.box"));
      }
    }
  }

  bool tags_an_address(const WholeBitsUse& use) const {
    return llvm::any_of(use.casts, [&](const llvm::Instruction* cast) {
      const llvm::Value& pointer = *cast->getOperand(0);
      return origins_.may_be(pointer, Origins::kInterior) ||
             (origins_.may_be(pointer, Origins::kRef) &&
              (use.has_arithmetic || refs_.tag_bits == 0));
    });
  }

  const llvm::DataLayout& layout() const { return function_.getParent()->getDataLayout(); }

  llvm::Function& function_;
  const RefCodec& refs_;
  const Origins origins_;
  const bool has_second_entry_;
};

}  // namespace

void check_references(llvm::Function& function, const RefCodec& refs) {
  ReferenceChecker(function, refs).check();
}

}  // namespace weir::ir
