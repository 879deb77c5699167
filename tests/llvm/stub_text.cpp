#include "tests/llvm/stub_text.h"

#include "tests/llvm/ir_text.h"

namespace weir::test {
namespace {

using detail::concat;

bool stores_a_value(Recipe recipe) {
  using enum Recipe;
  return recipe == kStore || recipe == kStoreRelease || recipe == kStoreElement ||
         recipe == kStoreFixedElement || recipe == kStoreTail || recipe == kStoreOwned ||
         recipe == kCompareAndSwap || recipe == kExchange || recipe == kFillSlots;
}

// The parameters after the thread, the body, and the type of %r.
struct StubBody {
  std::string parameters;
  std::string code;
  std::string result = "void";
};

// In these, OBJECT is a Ref, HELD is what a slot holds, and NEW is the value that is written.
StubBody body_of(const Stub& stub, const RefCodec& codec) {
  const std::string field = concat("%s = getelementptr i8, REF %a, i64 ", stub.offset, "\n");
  const auto indexed = [&](std::uint32_t stride_bytes, const auto& index) {
    return replaced(field, "%s", "%first") +
           concat("%s = getelementptr [", stride_bytes, " x i8], REF %first, i64 ", index, "\n");
  };
  const std::string element = indexed(codec.slot_bytes(), "%i");
  const std::string fixed = indexed(codec.slot_bytes(), stub.index);
  const std::string tail = indexed(stub.stride_bytes, "%i");
  const std::string load = "%r = call REF @weir.loadSUFFIX(REF %s)";
  const std::string store = "call void @weir.storeSUFFIX(REF %s, REF NEW)";
  const std::string root = constant_pointer(stub.root.bits());
  const std::string cell = constant_pointer(stub.constant.cell().bits());
  const auto query = [](const char* parameters, const std::string& result, const auto& call) {
    const std::string type = result == "OBJECT" ? "REF" : result;
    return StubBody{parameters, concat("%r = call ", type, " @weir.", call), result};
  };

  using enum Recipe;
  // clang-format off
  switch (stub.recipe) {
    case kLoad: return {"REF %a", field + load, "HELD"};
    case kLoadAcquire: return {"REF %a", field + replaced(load, "load", "load_acquire"), "HELD"};
    case kLoadWeak: return {"REF %a", field + replaced(load, "SUFFIX", "SUFFIX.weak"), "HELD"};
    case kLoadElement: return {"REF %a, i64 %i", element + load, "HELD"};
    case kLoadFixedElement: return {"REF %a", fixed + load, "HELD"};
    case kLoadTail: return {"REF %a, i64 %i", tail + load, "HELD"};
    case kStore: return {"REF %a, HELD %v", field + store};
    case kStoreRelease: return {"REF %a, HELD %v", field + replaced(store, "store", "store_release")};
    case kStoreElement: return {"REF %a, i64 %i, HELD %v", element + store};
    case kStoreFixedElement: return {"REF %a, HELD %v", fixed + store};
    case kStoreTail: return {"REF %a, i64 %i, HELD %v", tail + store};
    case kElementAddress: return {"REF %a, i64 %i", tail + "%r = ptrtoint REF %s to i64", "i64"};
    case kStoreOwned:  // the two forms take turns
      if (stub.index % 2 == 0) return {"OBJECT %a, REF %s, HELD %v", "call void @weir.store_ownedSUFFIX(REF %a, REF %s, REF NEW)"};
      return {"OBJECT %a, ptr %s, HELD %v", "call void @weir.store_ownedSUFFIX.native(REF %a, ptr %s, REF NEW)"};
    case kCompareAndSwap:
      return {"REF %a, HELD %e, HELD %v", field + "%r = call REF @weir.compare_and_swapSUFFIX(REF %s, REF %e, REF NEW)", "HELD"};
    case kExchange:
      return {"REF %a, HELD %v", field + "%r = call REF @weir.exchangeSUFFIX(REF %s, REF NEW)", "HELD"};
    case kCopySlots: return {"REF %a, REF %b, i64 %n", "call void @weir.copy_slotsSUFFIX(REF %a, REF %b, i64 %n)"};
    case kFillSlots: return {"REF %a, i64 %n, HELD %v", "call void @weir.fill_slotsSUFFIX(REF %a, i64 %n, REF NEW)"};
    case kLoadRoot:
      if (stub.kind == SlotKind::kValue) return query("", "REF", concat("load_root(ptr ", root, ")"));
      return {"", concat("%r = call REF @weir.loadSUFFIX.native(ptr ", root, ")"), "HELD"};
    case kStoreRoot: return {"REF %v", concat("call void @weir.store_root(ptr ", root, ", REF %v)")};
    case kLoadWeakConstant: return query("", "REF", concat("load_weak_constant(ptr ", cell, ")"));
    case kIsCached: return query("REF %v", "i1", concat("is_cached(REF %v, ptr ", cell, ")"));
    case kAllocate: return query("", "OBJECT", "try_allocate(ptr TYPE)");
    case kAllocateArray: return query("i64 %n", "OBJECT", "try_allocate_array(ptr TYPE, i64 %n)");
    case kAllocateFixedArray:
      return query("", "OBJECT", concat("try_allocate_array(ptr TYPE, i64 ", static_cast<std::int64_t>(stub.length), ")"));
    case kClone: return query("OBJECT %a", "OBJECT", "try_clone(REF %a)");
    case kObjectSize: return query("OBJECT %a", "i64", "object_size(REF %a)");
    case kLoadType: return query("OBJECT %a", "i64", "load_type(REF %a)");
    case kArrayLength: return query("OBJECT %a", "i64", "array_length(REF %a)");
    case kIsSubtype: return query("i64 %a, i64 %b", "i1", "is_subtype(i64 %a, i64 %b)");
    case kIsInstance: return query("OBJECT %a", "i1", "is_instance(REF %a, ptr TYPE)");
    case kCanStore: return query("OBJECT %a, REF %v", "i1", "can_store(REF %a, REF %v)");
    case kBox: return query("OBJECT %a", "REF", concat("box(REF %a, i64 ", static_cast<std::int64_t>(stub.tag), ")"));
    case kUnbox: return query("REF %v", "OBJECT", "unbox(REF %v)");
    case kIsRef: return query("REF %v", "i1", "is_ref(REF %v)");
    case kPoll: return {"", "call void @weir.poll()"};
  }
  // clang-format on
  detail::fatal("a recipe has no form in IR");
}

}  // namespace

Stub as_ir_can_say(Stub stub, const RefCodec& refs) {
  if (stub.recipe == Recipe::kStoreRoot) stub.kind = SlotKind::kValue;
  Facts possible = stub.recipe == Recipe::kLoadTail ? kWeakSlot : Facts();
  if (stores_a_value(stub.recipe)) {
    possible = kNull | (refs.of(stub.kind).has_tags() ? kNotRef : Facts()) |
               (stub.recipe == Recipe::kStoreOwned ? Facts() : kWeakSlot);
  }
  stub.facts = Facts(stub.facts.bits() & possible.bits());
  return stub;
}

std::string stub_text(const Stub& stub, const RefCodec& refs, const std::string& name) {
  StubBody body = body_of(stub, refs.of(stub.kind));
  const bool is_raw = stub.kind == SlotKind::kRaw;
  if (stub.facts.any(kNotRef)) {
    body.code =
        "%bits = ptrtoint REF %v to i64\n%number = call REF @weir.number(i64 %bits)\n" + body.code;
  }
  if (body.result == "i1") body.code += "\n%word = zext i1 %r to i64";
  const bool gives_ref = body.result == "OBJECT" || (body.result == "HELD" && is_raw);
  const std::string result = body.result == "void" ? "void" : body.result[0] == 'i' ? "i64" : "REF";
  std::string text =
      concat("define ", gives_ref ? "\"weir-ref\" " : "", result, " @", name, "(ptr %thread",
             body.parameters.empty() ? "" : ", ", body.parameters,
             ") {\ncall void @weir.use_thread(ptr %thread)\n", body.code, "\nret ", result,
             result == "void" ? "" : (body.result == "i1" ? " %word" : " %r"), "\n}\n");

  const char* const kind = is_raw ? ".raw" : (stub.kind == SlotKind::kValue ? ".value" : "");
  text = replaced(text, "SUFFIX", concat(kind, stub.facts.any(kWeakSlot) ? ".weak" : ""));
  text = replaced(text, "NEW",
                  stub.facts.any(kNull) ? "null" : (stub.facts.any(kNotRef) ? "%number" : "%v"));
  text = replaced(text, "HELD", is_raw ? "OBJECT" : "REF");
  text = replaced(text, "OBJECT", "REF \"weir-ref\"");
  return concat("@", name, ".type = external constant i8\n",
                replaced(text, "TYPE", concat("@", name, ".type")));
}

}  // namespace weir::test
