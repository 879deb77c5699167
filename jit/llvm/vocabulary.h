// The functions that the user's IR declares: their names, signatures and effects.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "weir/recipe.h"

namespace llvm {
class CallBase;
class Function;
class Instruction;
class Module;
class Value;
}  // namespace llvm

namespace weir::ir {

// What an argument or a result is.
enum class Role : std::uint8_t {
  kNone,
  // ptr addrspace(1)
  kValue,
  kObject,  // a Ref
  kSlot,
  kAnyPointer,
  // ptr
  kNative,
  kType,  // a global from define_type
  kCell,  // a constant address
  // i64 and i1
  kWord,
  kTag,  // a constant
  kTruth,
};

// What LLVM may assume of a call, and so how far it may move or drop one.
enum class Effect : std::uint8_t {
  kPure,
  kReads,        // only through its arguments
  kWrites,       // likewise
  kCopies,       // both
  kReadsWeakly,  // what a collection may clear; it stays on its side of every safepoint
  kOrders,       // nothing moves across it
  kKeeps,        // nor across this, since a finaliser may free what an access reaches
  kMarksPlace,   // it stays, but loads and stores move across it
  // These may collect.
  kAllocates,
  kPolls,
};

// A row of the vocabulary.
struct Verb {
  std::string_view name;  // after "weir."
  Role result;
  std::array<Role, 3> parameters;
  Effect effect;
  std::optional<Recipe> recipe = {};  // its inputs are the arguments that are not constants
  std::string_view suffixes = {};     // those that may follow the name
};

// A verb with its suffixes.
struct Operation {
  const Verb* verb = nullptr;
  SlotKind kind = SlotKind::kEncoded;
  bool is_weak = false;
  bool is_native = false;

  bool is(std::string_view name) const { return verb->name == name; }
  bool is(Recipe recipe) const { return verb->recipe == recipe; }
  bool may_collect() const { return verb->effect >= Effect::kAllocates; }
  bool allocates() const { return verb->effect == Effect::kAllocates; }
  bool may_give_null() const { return verb->name.starts_with("try_"); }
  bool is_on_root() const { return is("load_root") || is("store_root"); }
  // Whether it has a write barrier.
  bool writes_heap() const;
  // Under some config. Asking it of all keeps IR from depending on the preset.
  bool needs_thread() const;

  Role result() const { return adjusted(verb->result); }
  Role parameter(unsigned index) const { return adjusted(verb->parameters.at(index)); }
  // The last parameter that has `role`.
  std::optional<unsigned> index_of(Role role) const;
  // What a write puts in the slot, unless it is a copy.
  llvm::Value* written_value(const llvm::CallBase& call) const;

 private:
  Role adjusted(Role role) const;
};

inline constexpr std::string_view kPrefix = "weir.";

// Empty if `name` is not in the vocabulary.
std::optional<Operation> operation_named(llvm::StringRef name);
// Empty unless the instruction is a direct call of one of Weir's functions.
std::optional<Operation> operation_of(const llvm::Instruction& instruction);

// The functions whose names have the prefix. Refuses a wrong name, type or attribute, and any use
// but a plain call.
std::vector<llvm::Function*> checked_declarations(llvm::Module& module);
// Gives a checked declaration its attributes.
void add_attributes(llvm::Function& function);

}  // namespace weir::ir
