#include "verify/run/ordering.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "verify/generate/case.h"
#include "verify/report/describe_specimen.h"
#include "verify/sandbox/barrier_promises.h"

namespace weir::testing {
namespace {

using Instructions = std::span<const Instruction>;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes,
                             [text](std::string_view one) { return text.starts_with(one); });
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool has_mnemonic(Instructions code, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(
      code, [&](const Instruction& one) { return starts_with_any(one.mnemonic, prefixes); });
}

bool is_x64_exchange(const Instruction& one) {
  return contains(one.mnemonic, "xchg") && !contains(one.mnemonic, "cmpxchg") &&
         contains(one.operands, "[");
}

// Only x86-64's atomic instructions are full fences.
bool is_store_load_fence(const Instruction& one) {
  if (one.mnemonic == "dmb") return one.operands == "ish" || one.operands == "sy";
  return one.mnemonic == "mfence" || one.mnemonic.starts_with("lock ") || is_x64_exchange(one);
}

bool is_byte_load(const Instruction& one) {
  if (starts_with_any(one.mnemonic, {"ldrb", "ldurb", "ldarb"})) return true;
  const bool is_destination = one.operands.starts_with("byte ptr");
  return contains(one.operands, "byte ptr") && (!is_destination || one.mnemonic != "mov");
}

bool is_byte_store(const Instruction& one) {
  return starts_with_any(one.mnemonic, {"strb", "sturb"}) ||
         (one.mnemonic == "mov" && one.operands.starts_with("byte ptr"));
}

// Between the last fence before a card's store and that store, the card is loaded again.
bool rereads_card_after_fence(Instructions code) {
  bool has_fence = false;
  bool has_reread = false;
  for (const Instruction& one : code) {
    if (is_store_load_fence(one)) std::tie(has_fence, has_reread) = std::pair(true, false);
    if (is_byte_load(one)) has_reread = has_fence;
    if (is_byte_store(one)) return has_reread;
  }
  return false;
}

// No store to the object follows the last barrier of the first straight run of code.
bool ends_with_store_store_fence(Instructions code) {
  bool is_fenced = false;
  for (const Instruction& one : code) {
    if (one.mnemonic == "ret") break;
    if (one.mnemonic == "dmb" && !contains(one.operands, "ld")) is_fenced = true;
    if (one.mnemonic.starts_with("st") && !contains(one.operands, "[sp")) is_fenced = false;
  }
  return is_fenced;
}

bool needs_card_fence(const VmSpec& spec, const Stub& stub) {
  const Facts no_post_barrier =
      kFresh | kRoot | (takes_value(stub.recipe) ? kNull | kNotRef : Facts());
  return promises_of(spec.barrier).orders_card_load && writes_slot(stub.recipe) &&
         !uses_root(stub.recipe) && !stub.facts.any(no_post_barrier);
}

const char* judge_x64(Recipe recipe, Instructions code) {
  if (recipe == Recipe::kCompareAndSwap && !has_mnemonic(code, {"lock cmpxchg"})) {
    return "the slot is not updated by lock cmpxchg";
  }
  if (recipe == Recipe::kExchange && std::ranges::none_of(code, is_x64_exchange)) {
    return "the slot is not updated by xchg";
  }
  return nullptr;
}

const char* judge_a64(const Stub& stub, Instructions code, Instructions hot, bool may_succeed) {
  if (stub.recipe == Recipe::kLoadAcquire && !has_mnemonic(code, {"ldar", "ldapr", "dmb"})) {
    return "the load has no acquire order";
  }
  if (stub.recipe == Recipe::kStoreRelease && !has_mnemonic(code, {"stlr"})) {
    return "the store has no release order";
  }
  const bool is_atomic = stub.recipe == Recipe::kCompareAndSwap || stub.recipe == Recipe::kExchange;
  if (is_atomic && !has_mnemonic(code, {"casal", "swpal"}) &&
      !(has_mnemonic(code, {"ldaxr"}) && has_mnemonic(code, {"stlxr"}))) {
    return "the slot is not updated atomically, with acquire and release order";
  }
  if (is_allocation(stub.recipe) && may_succeed && !ends_with_store_store_fence(hot)) {
    return "no StoreStore fence follows the stores that initialise the object";
  }
  return nullptr;
}

std::optional<std::string> judge(const VmSpec& spec, const Stub& stub, Isa isa, Instructions code,
                                 Instructions hot) {
  if (needs_card_fence(spec, stub) && !rereads_card_after_fence(code)) {
    return "the card is dirtied without a StoreLoad fence and then a load of it";
  }
  const bool always_fails = stub.recipe == Recipe::kAllocateFixedArray &&
                            spec.array_length_bytes == 4 && stub.length > INT32_MAX;
  const char* const fault =
      isa == Isa::kX64 ? judge_x64(stub.recipe, code) : judge_a64(stub, code, hot, !always_fails);
  return fault != nullptr ? std::optional<std::string>(fault) : std::nullopt;
}

}  // namespace

std::optional<std::string> judge_ordering(const VmSpec& spec, const Stub& stub, Isa isa,
                                          std::span<const Instruction> code) {
  return judge(spec, stub, isa, code, code);
}

std::optional<std::string> judge_ordering(const VmSpec& spec, const Stub& stub,
                                          const Sample& sample) {
  const std::span bytes(sample.bytes);
  const Isa isa = sample.info.isa;
  std::vector<Instruction> code = disassemble(bytes.first(sample.hot_bytes), isa);
  const std::size_t hot_count = code.size();
  const auto cold = bytes.first(thunks_offset(sample)).subspan(sample.cold_offset);
  std::ranges::move(disassemble(cold, isa, sample.cold_offset), std::back_inserter(code));
  return judge(spec, stub, isa, code, std::span(code).first(hot_count));
}

}  // namespace weir::testing
