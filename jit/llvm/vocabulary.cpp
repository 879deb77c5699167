#include "jit/llvm/vocabulary.h"

#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "jit/llvm/compat.h"
#include "jit/llvm/references.h"
#include "weir/llvm.h"

namespace weir::ir {
namespace {

// clang-format off
constexpr auto kVerbs = [] {
  using enum Role;
  using enum Effect;
  constexpr std::string_view kStrong = ".raw.value";
  constexpr std::string_view kOrWeak = ".raw.value.weak";
  return std::to_array<Verb>({
    {"use_thread",         kNone,   {kNative},                kMarksPlace},
    {"keep_alive",         kNone,   {kAnyPointer},            kKeeps},
    {"poll",               kNone,   {},                       kPolls,       Recipe::kPoll},

    {"allocate",           kObject, {kType},                  kAllocates,   Recipe::kAllocate},
    {"try_allocate",       kObject, {kType},                  kAllocates,   Recipe::kAllocate},
    {"allocate_array",     kObject, {kType, kWord},           kAllocates,   Recipe::kAllocateArray},
    {"try_allocate_array", kObject, {kType, kWord},           kAllocates,   Recipe::kAllocateArray},
    {"clone",              kObject, {kObject},                kAllocates,   Recipe::kClone},
    {"try_clone",          kObject, {kObject},                kAllocates,   Recipe::kClone},

    {"load",               kValue,  {kSlot},                  kReads,       Recipe::kLoad, ".raw.value.weak.native"},
    {"load_acquire",       kValue,  {kSlot},                  kOrders,      Recipe::kLoadAcquire, kStrong},
    {"store",              kNone,   {kSlot, kValue},          kWrites,      Recipe::kStore, kOrWeak},
    {"store_release",      kNone,   {kSlot, kValue},          kOrders,      Recipe::kStoreRelease, kOrWeak},
    {"store_owned",        kNone,   {kObject, kSlot, kValue}, kWrites,      Recipe::kStoreOwned, ".raw.value.native"},
    {"exchange",           kValue,  {kSlot, kValue},          kOrders,      Recipe::kExchange, kOrWeak},
    {"compare_and_swap",   kValue,  {kSlot, kValue, kValue},  kOrders,      Recipe::kCompareAndSwap, kOrWeak},
    {"copy_slots",         kNone,   {kSlot, kSlot, kWord},    kCopies,      Recipe::kCopySlots, kStrong},
    {"fill_slots",         kNone,   {kSlot, kWord, kValue},   kWrites,      Recipe::kFillSlots, kOrWeak},

    {"load_root",          kValue,  {kNative},                kReads,       Recipe::kLoad},
    {"store_root",         kNone,   {kNative, kValue},        kWrites,      Recipe::kStore},
    {"load_weak_constant", kValue,  {kCell},                  kReadsWeakly, Recipe::kLoadWeakConstant},
    {"is_cached",          kTruth,  {kValue, kCell},          kReadsWeakly, Recipe::kIsCached},

    {"load_type",          kWord,   {kObject},                kPure,        Recipe::kLoadType},
    {"array_length",       kWord,   {kObject},                kReads,       Recipe::kArrayLength},
    {"object_size",        kWord,   {kObject},                kReads,       Recipe::kObjectSize},
    {"is_instance",        kTruth,  {kObject, kType},         kPure,        Recipe::kIsInstance},
    {"is_subtype",         kTruth,  {kWord, kWord},           kPure,        Recipe::kIsSubtype},
    {"can_store",          kTruth,  {kObject, kValue},        kPure,        Recipe::kCanStore},

    {"box",                kValue,  {kObject, kTag},          kPure,        Recipe::kBox},
    {"unbox",              kObject, {kValue},                 kPure,        Recipe::kUnbox},
    {"is_ref",             kTruth,  {kValue},                 kPure,        Recipe::kIsRef},
    {"number",             kValue,  {kWord},                  kPure},
  });
}();
// clang-format on

llvm::Type* type_for(Role role, llvm::LLVMContext& context) {
  if (role == Role::kNone) return llvm::Type::getVoidTy(context);
  if (role <= Role::kAnyPointer) return reference_type(context);
  if (role <= Role::kCell) return llvm::PointerType::get(context, 0);
  return llvm::Type::getIntNTy(context, role == Role::kTruth ? 1 : 64);
}

llvm::FunctionType* type_for(const Operation& operation, llvm::LLVMContext& context) {
  llvm::SmallVector<llvm::Type*> parameters;
  for (unsigned i = 0; i < operation.verb->parameters.size(); i++) {
    if (const Role role = operation.parameter(i); role != Role::kNone)
      parameters.push_back(type_for(role, context));
  }
  return llvm::FunctionType::get(type_for(operation.result(), context), parameters, false);
}

// The least that a declaration must admit. The collector's state counts as inaccessible memory.
llvm::MemoryEffects memory_of(const Operation& operation) {
  using llvm::MemoryEffects;
  const MemoryEffects reads = MemoryEffects::argMemOnly(llvm::ModRefInfo::Ref);
  const MemoryEffects collector = MemoryEffects::inaccessibleMemOnly();
  // clang-format off
  switch (operation.verb->effect) {
    case Effect::kPure: return MemoryEffects::none();
    case Effect::kReads: return operation.is_weak ? reads | collector : reads;
    case Effect::kWrites: return MemoryEffects::argMemOnly(llvm::ModRefInfo::Mod);
    case Effect::kCopies: return MemoryEffects::argMemOnly();
    case Effect::kReadsWeakly: return reads | collector;
    case Effect::kAllocates: return operation.is(Recipe::kClone) ? reads | collector : collector;
    case Effect::kMarksPlace: case Effect::kPolls: return collector;
    case Effect::kOrders: case Effect::kKeeps: break;
  }
  // clang-format on
  return MemoryEffects::unknown();
}

// What is wrong with the attributes of a declaration or a call, if anything.
const char* attribute_fault(const Operation& operation, const llvm::AttributeList& attributes) {
  const llvm::MemoryEffects memory = attributes.getMemoryEffects();
  if ((memory | memory_of(operation)) != memory) return "its memory attribute hides what it does";
  if (attributes.hasFnAttr(llvm::Attribute::Speculatable)) return "it cannot be speculatable";
  if (attributes.hasFnAttr(kRuntimeAttribute)) return "it cannot be \"weir-runtime\"";
  if (operation.may_collect() && attributes.hasFnAttr(kLeafAttribute))
    return "it may collect, so it cannot be a \"gc-leaf-function\"";
  if (attributes.hasFnAttr(llvm::Attribute::AllocKind) &&
      (!operation.allocates() || attributes.getAllocKind() != llvm::AllocFnKind::Alloc)) {
    return "its allockind would let LLVM fold a load of the header";
  }
  return nullptr;
}

void check_weir_call(const Operation& operation, const llvm::CallBase& call) {
  if (call.getFunctionType() != type_for(operation, call.getContext()))
    refuse_at(call, "the call does not have the type of the declaration");
  if (call.getCallingConv() != llvm::CallingConv::C || call.isMustTailCall())
    refuse_at(call, "Weir's functions take a plain call under the C convention");
  if (const char* fault = attribute_fault(operation, call.getAttributes())) refuse_at(call, fault);
}

void check_declared_as(const Operation& operation, const llvm::Function& function) {
  const std::string name = function.getName().str();
  llvm::FunctionType* const type = type_for(operation, function.getContext());
  if (function.getFunctionType() != type)
    detail::refuse("@", name, " must be declared with the type ", text_of(*type));
  if (!function.isDeclaration()) detail::refuse("@", name, " must be declared, and not defined");
  if (function.getCallingConv() != llvm::CallingConv::C)
    detail::refuse("@", name, " must be declared under the C convention");
  if (const char* fault = attribute_fault(operation, function.getAttributes()))
    detail::refuse("@", name, " is declared wrongly: ", fault);
}

Operation known_operation(llvm::StringRef name) {
  if (const std::optional<Operation> operation = operation_named(name)) return *operation;
  std::string names;
  for (const Verb& verb : kVerbs) names += detail::concat(names.empty() ? "" : ", ", verb.name);
  detail::refuse("@", name.str(), " is none of Weir's functions, or has a suffix that it cannot; ",
                 "after \"", kPrefix, "\" they are ", names);
}

void check_declaration(const llvm::Function& function) {
  const Operation operation = known_operation(function.getName());
  check_declared_as(operation, function);
  for (const llvm::Use& use : function.uses()) {
    const auto* const call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    if (call != nullptr && call->isCallee(&use)) {
      check_weir_call(operation, *call);
    } else if (const auto* const user = llvm::dyn_cast<llvm::Instruction>(use.getUser())) {
      refuse_at(*user, "Weir's functions have no address, and can only be called");
    } else {
      detail::refuse("@", function.getName().str(), " has no address, but a constant names it");
    }
  }
}

void add_allocation_attributes(const Operation& operation, llvm::Function& function) {
  function.addRetAttr(llvm::Attribute::NoAlias);
  if (!operation.may_give_null()) function.addRetAttr(llvm::Attribute::NonNull);
  // A program may rely on the null for a length that is impossible.
  if (operation.is("try_allocate_array")) return;
  // This lets an unused object go. It is not "zeroed", since a header is not zero.
  function.addFnAttr(llvm::Attribute::get(function.getContext(), llvm::Attribute::AllocKind,
                                          static_cast<std::uint64_t>(llvm::AllocFnKind::Alloc)));
  function.addFnAttr("alloc-family", "weir");
}

}  // namespace

// ---- Operations

Role Operation::adjusted(Role role) const {
  if (role == Role::kSlot && is_native) return Role::kNative;
  return role == Role::kValue && kind == SlotKind::kRaw ? Role::kObject : role;
}

std::optional<unsigned> Operation::index_of(Role role) const {
  for (auto i = static_cast<unsigned>(verb->parameters.size()); i-- > 0;) {
    if (verb->parameters[i] == role) return i;
  }
  return {};
}

bool Operation::writes_heap() const {
  const bool writes = verb->effect == Effect::kWrites || verb->effect == Effect::kCopies ||
                      (verb->effect == Effect::kOrders && !is(Recipe::kLoadAcquire));
  return writes && !is_on_root();
}

bool Operation::needs_thread() const {
  return may_collect() || writes_heap() || is_weak || is("store_root") ||
         is(Recipe::kLoadWeakConstant) || is(Recipe::kObjectSize);
}

llvm::Value* Operation::written_value(const llvm::CallBase& call) const {
  const std::optional<unsigned> index = index_of(Role::kValue);
  return writes_heap() && index ? call.getArgOperand(*index) : nullptr;
}

std::optional<Operation> operation_named(llvm::StringRef name) {
  if (!name.consume_front(kPrefix)) return {};
  const std::string_view stem = name.take_front(name.find('.'));
  const auto* const verb = std::ranges::find(kVerbs, stem, &Verb::name);
  if (verb == kVerbs.end()) return {};

  llvm::StringRef rest = name.drop_front(stem.size());
  const auto take = [&](llvm::StringRef suffix) {
    return llvm::StringRef(verb->suffixes).contains(suffix) && rest.consume_front(suffix);
  };
  Operation operation{verb};
  if (take(".raw")) {
    operation.kind = SlotKind::kRaw;
  } else if (take(".value") || operation.is_on_root()) {
    operation.kind = SlotKind::kValue;
  }
  operation.is_weak = take(".weak");
  operation.is_native = take(".native");
  return rest.empty() ? std::optional(operation) : std::nullopt;
}

std::optional<Operation> operation_of(const llvm::Instruction& instruction) {
  const auto* const call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  const llvm::Function* const callee = call != nullptr ? call->getCalledFunction() : nullptr;
  return callee != nullptr ? operation_named(callee->getName()) : std::nullopt;
}

// ---- Declarations

std::vector<llvm::Function*> checked_declarations(llvm::Module& module) {
  std::vector<llvm::Function*> declarations;
  for (llvm::Function& function : module) {
    if (!function.getName().starts_with(kPrefix)) continue;
    check_declaration(function);
    declarations.push_back(&function);
  }
  return declarations;
}

void add_attributes(llvm::Function& function) {
  const Operation operation = known_operation(function.getName());
  // An interrupt may do anything at a poll. The user may know better, and have said so.
  if (operation.verb->effect == Effect::kPolls) return;

  function.setMemoryEffects(memory_of(operation));
  function.setWillReturn();
  // HeapOptions::on_exhaustion may throw.
  operation.allocates() ? add_allocation_attributes(operation, function)
                        : function.setDoesNotThrow();
  for (llvm::Argument& argument : function.args()) {
    const Role role = operation.parameter(argument.getArgNo());
    // Two calls that became one would have a phi in place of the constant.
    if (role == Role::kType || role == Role::kCell || role == Role::kTag)
      function.addFnAttr(llvm::Attribute::NoMerge);
    if (role == Role::kSlot) argument.addAttr(compat::no_capture(function.getContext()));
    const bool is_only_stored = operation.verb->effect == Effect::kWrites &&
                                (role == Role::kValue || role == Role::kObject);
    if (is_only_stored) argument.addAttr(llvm::Attribute::ReadNone);
  }
}

llvm::Function& declare(llvm::Module& module, std::string_view name) {
  const Operation operation = known_operation(name);
  if (llvm::GlobalValue* const known = module.getNamedValue(name)) {
    auto* const function = llvm::dyn_cast<llvm::Function>(known);
    if (function == nullptr) detail::refuse("@", name, " must be declared as a function");
    check_declared_as(operation, *function);
    return *function;
  }
  llvm::Function* const function =
      llvm::Function::Create(type_for(operation, module.getContext()),
                             llvm::GlobalValue::ExternalLinkage, llvm::StringRef(name), module);
  add_attributes(*function);
  return *function;
}

}  // namespace weir::ir
