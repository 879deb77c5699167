// The Emitter's operations as data, for callers that choose one at run time: callable stubs, the
// checker, the command and the C API.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "weir/facts.h"
#include "weir/layout.h"
#include "weir/weak_constant.h"

namespace weir {

// Each is the Emitter function of the same name. A slot is `offset` bytes from its object.
enum class Recipe : std::uint8_t {
  kLoad,                // value (object)
  kLoadAcquire,         // value (object)
  kLoadWeak,            // value (object)
  kLoadElement,         // value (array, index)
  kStore,               // (object, value)
  kStoreRelease,        // (object, value)
  kStoreElement,        // (array, index, value)
  kStoreOwned,          // (owner, slot address, value)
  kCompareAndSwap,      // old value (object, expected, desired)
  kExchange,            // old value (object, value)
  kCopySlots,           // (address of first target, address of first source, count)
  kFillSlots,           // (address of first target, count, value)
  kAllocate,            // Ref or null ()
  kAllocateArray,       // Ref or null (length)
  kAllocateFixedArray,  // Ref or null ()
  kClone,               // Ref or null (object)
  kObjectSize,          // bytes (object)
  kLoadType,            // descriptor (object)
  kIsSubtype,           // 0 or 1 (subtype's descriptor, supertype's descriptor)
  kIsInstance,          // 0 or 1 (object), against `type`
  kCanStore,            // 0 or 1 (array, value)
  kBox,                 // value (object)
  kUnbox,               // object (value that is a reference)
  kIsRef,               // 0 or 1 (value)
  kPoll,                // ()
  kLoadWeakConstant,    // value ()
  kIsCached,            // 0 or 1 (value), against `constant`
  kArrayLength,         // length (array)
  kLoadRoot,            // value (), from `root`
  kStoreRoot,           // (value), to `root`
  kLoadFixedElement,    // value (array), at `index`
  kStoreFixedElement,   // (array, value), at `index`
  kLoadTail,            // value (object, index); a weak load with kWeakSlot
  kStoreTail,           // (object, index, value)
  kElementAddress,      // address (object, index)
};

struct RecipeInfo {
  Recipe recipe;
  std::string_view name;  // as `weir emit` takes it
  std::string_view summary;
  std::uint8_t input_count;
  bool has_result;
  bool may_collect;
  std::uint8_t temp_count;  // enough for every config and option
};

std::span<const RecipeInfo> all_recipes();
const RecipeInfo& info_of(Recipe recipe);
// Throws an Error for an unknown name.
Recipe parse_recipe(std::string_view name);

// A recipe with its constants. Each recipe reads only those that it needs.
struct Stub {
  Recipe recipe = Recipe::kStore;
  std::int32_t offset = 16;  // of the field, or of element 0
  SlotKind kind = SlotKind::kEncoded;
  Facts facts = {};
  TypeInfo type = {};
  std::uint64_t length = 0;    // kAllocateFixedArray
  std::uint64_t tag = 0;       // kBox
  WeakConstant constant = {};  // kLoadWeakConstant, kIsCached
  Address root = {};           // kLoadRoot, kStoreRoot
  std::uint64_t index = 0;     // kLoadFixedElement, kStoreFixedElement
  // kLoadTail, kStoreTail, kElementAddress: from one element to the next
  std::uint32_t stride_bytes = 24;
};

}  // namespace weir
