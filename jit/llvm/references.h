// What every step of lowering asks of the user's IR: which values are references, and which
// instructions are safepoints.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/detail/message.h"

namespace llvm {
class AllocaInst;
class Argument;
class CallBase;
class Function;
class Instruction;
class LLVMContext;
class PointerType;
class Type;
class Value;
}  // namespace llvm

namespace weir::ir {

inline constexpr unsigned kHeapAddressSpace = 1;
// The one of LLVM's that relocates that address space.
inline constexpr const char* kStrategy = "statepoint-example";

// Of a function or a call: it is C++ that may collect.
inline constexpr llvm::StringLiteral kRuntimeAttribute = "weir-runtime";
// Of a function or a call: it cannot collect. The name is LLVM's.
inline constexpr llvm::StringLiteral kLeafAttribute = "gc-leaf-function";
// Of a parameter or a result: it is a Ref, and not a Value.
inline constexpr llvm::StringLiteral kRefAttribute = "weir-ref";

// ptr addrspace(1)
llvm::PointerType* reference_type(llvm::LLVMContext& context);
// That, or a vector of them: what LLVM relocates.
bool is_reference(const llvm::Type* type);
// Also a struct or an array with one inside.
bool holds_reference(const llvm::Type* type);
// Of a struct or an array.
std::uint64_t member_count(const llvm::Type& type);

// What a store, an atomicrmw or a cmpxchg writes. Null for any other instruction.
const llvm::Value* plainly_written_value(const llvm::Instruction& instruction);
// The pointer through which one of those, or a load, reaches memory.
const llvm::Value& place_of(const llvm::Instruction& access);
// Whether it makes an integer or a native pointer of a reference.
bool is_cast_of_reference(const llvm::Instruction& instruction);

// Whether it has kRefAttribute.
bool is_declared_ref(const llvm::Argument& parameter);
bool takes_ref(const llvm::CallBase& call, unsigned index);
// The same of a call's result, or one of Weir's functions that gives a Ref.
bool gives_ref(const llvm::CallBase& call);

bool is_runtime_call(const llvm::CallBase& call);
// Whether objects may move before the callee returns.
bool may_collect(const llvm::CallBase& call);
// Whether they may move under this function's frame, which a `musttail` call has left.
bool is_safepoint(const llvm::Instruction& instruction);
void mark_as_leaf(llvm::CallBase& call);

// The first place at which `value`, an instruction or a parameter, is known. An invoke gets a block
// of its own for that.
llvm::Instruction* place_after(llvm::Value& value);
// Removes a call or an invoke whose result has no use.
void erase_call(llvm::CallBase& call);
// An alloca at the start of the function.
llvm::AllocaInst* new_variable(llvm::Function& function, llvm::Type* type);

// As in a listing.
std::string text_of(const llvm::Type& type);
std::string text_of(const llvm::Instruction& instruction);
// Throws an Error that names the function and the instruction.
[[noreturn]] void refuse_at(const llvm::Instruction& instruction, std::string_view why);

}  // namespace weir::ir
