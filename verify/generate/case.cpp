#include "verify/generate/case.h"

#include <algorithm>

#include "verify/generate/random_case.h"

namespace weir::testing {

bool reads_slot(Recipe recipe) {
  return recipe <= Recipe::kLoadElement || recipe == Recipe::kLoadRoot ||
         recipe == Recipe::kLoadFixedElement || recipe == Recipe::kLoadTail;
}
bool writes_slot(Recipe recipe) {
  return (recipe >= Recipe::kStore && recipe <= Recipe::kFillSlots) ||
         recipe == Recipe::kStoreRoot || recipe == Recipe::kStoreFixedElement ||
         recipe == Recipe::kStoreTail;
}
bool uses_root(Recipe recipe) {
  return recipe == Recipe::kLoadRoot || recipe == Recipe::kStoreRoot;
}
bool uses_tail(Recipe recipe) {
  return recipe >= Recipe::kLoadTail && recipe <= Recipe::kElementAddress;
}
bool reads_object(Recipe recipe) {
  return (recipe >= Recipe::kClone && recipe <= Recipe::kLoadType) ||
         recipe == Recipe::kArrayLength;
}
bool is_range(Recipe recipe) {
  return recipe == Recipe::kCopySlots || recipe == Recipe::kFillSlots;
}
bool takes_value(Recipe recipe) { return writes_slot(recipe) && recipe != Recipe::kCopySlots; }
bool is_allocation(Recipe recipe) {
  return recipe >= Recipe::kAllocate && recipe <= Recipe::kClone;
}
bool is_type_check(Recipe recipe) {
  return recipe >= Recipe::kIsSubtype && recipe <= Recipe::kCanStore;
}
bool reads_weak_constant(Recipe recipe) {
  return recipe == Recipe::kLoadWeakConstant || recipe == Recipe::kIsCached;
}

RefCodec Setting::codec() const {
  if (reads_weak_constant(stub.recipe)) return sandbox->spec().refs.of(SlotKind::kValue);
  const bool has_slot = reads_slot(stub.recipe) || writes_slot(stub.recipe);
  return sandbox->spec().refs.of(has_slot ? stub.kind : SlotKind::kEncoded);
}

Facts Setting::facts() const {
  if (!writes_slot(stub.recipe)) return {};
  if (stub.recipe == Recipe::kStoreRoot) return kRoot;
  const Facts about_value = kNonNull | kNull | kNotRef;
  return takes_value(stub.recipe) ? stub.facts : Facts(stub.facts.bits() & ~about_value.bits());
}

Address card_place(const Setting& setting, const Case& c) {
  return setting.stub.recipe == Recipe::kStoreOwned ? c.owner.address() : c.slot;
}

std::array<std::uint64_t, 3> inputs_of(const Setting& setting, const Case& c) {
  const Sandbox& sandbox = *setting.sandbox;
  const std::uint64_t holder = (c.slot - setting.stub.offset).bits();
  const std::uint64_t stride_bytes =
      uses_tail(setting.stub.recipe) ? setting.stub.stride_bytes : setting.codec().slot_bytes();
  const std::uint64_t array = holder - c.index * stride_bytes;
  const std::uint64_t object = c.object.address().bits();
  // The register of a value that is claimed to be null may hold anything, unless that is checked.
  const bool is_unread = setting.facts().any(kNull) && !setting.check_facts;
  const std::uint64_t value = is_unread ? c.noise : c.value.bits();

  switch (setting.stub.recipe) {
    case Recipe::kLoad:
    case Recipe::kLoadAcquire:
    case Recipe::kLoadWeak:
    case Recipe::kStore:
    case Recipe::kStoreRelease:
    case Recipe::kExchange:
      return {holder, value};
    case Recipe::kLoadElement:
    case Recipe::kStoreElement:
    case Recipe::kLoadTail:
    case Recipe::kStoreTail:
    case Recipe::kElementAddress:
      return {array, c.index, value};
    case Recipe::kLoadFixedElement:
    case Recipe::kStoreFixedElement:
      return {holder - setting.stub.index * stride_bytes, value};
    case Recipe::kStoreOwned:
      return {c.owner.address().bits(), c.slot.bits(), value};
    case Recipe::kCompareAndSwap:
      return {holder, c.expected.bits(), value};
    case Recipe::kCopySlots:
      return {c.slot.bits(), c.source.bits(), c.count};
    case Recipe::kFillSlots:
      return {c.slot.bits(), c.count, value};
    case Recipe::kAllocateArray:
      return {c.length};
    case Recipe::kIsSubtype:
      return {(c.is_same_type ? sandbox.supertype : sandbox.subtype).bits(),
              sandbox.supertype.bits()};
    case Recipe::kCanStore:
      return {object, value};
    case Recipe::kUnbox:
    case Recipe::kIsRef:
    case Recipe::kIsCached:
    case Recipe::kStoreRoot:
      return {value};
    default:
      return {object};
  }
}

std::vector<Failure> false_facts(const Setting& setting, const Case& c) {
  if (!writes_slot(setting.stub.recipe)) return {};
  const Sandbox& sandbox = *setting.sandbox;
  const Facts facts = setting.facts();
  const RefCodec codec = setting.codec();
  const bool is_in_heap = !sandbox.native.contains(card_place(setting, c));

  std::vector<Failure> failures;
  const auto fails = [&](bool is_false, Failure failure) {
    if (is_false) failures.push_back(failure);
  };
  fails(facts.any(kNonNull) && !codec.is_ref(c.value), Failure::kNotNonNull);
  fails(facts.any(kNull) && c.value != Value(), Failure::kNotNull);
  fails(facts.any(kNotRef) && codec.is_ref(c.value), Failure::kNotNonRef);
  if (c.count == 0) return failures;
  fails(facts.any(kUninitialized) && codec.is_ref(c.old), Failure::kNotUninitialized);
  fails(facts.any(kRoot) && is_in_heap, Failure::kNotRoot);
  fails(!facts.any(kRoot) && !is_in_heap, Failure::kSlotOutsideHeap);
  fails(facts.any(kFresh) && !c.is_fresh, Failure::kNotFresh);
  return failures;
}

bool is_legal(const Setting& setting, const Case& c) {
  const auto inputs = inputs_of(setting, c);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (setting.shares_register(i, j) && inputs[i] != inputs[j]) return false;
    }
  }
  if (setting.stub.recipe == Recipe::kUnbox) return setting.codec().is_ref(c.value);

  // A false fact is a case only where the code promises to notice it.
  const VmSpec& spec = setting.sandbox->spec();
  return std::ranges::all_of(false_facts(setting, c), [&](Failure failure) {
    if (!setting.check_facts) return false;
    if (failure == Failure::kNotUninitialized) return !setting.facts().any(kFresh);
    if (failure == Failure::kNotFresh) {
      return spec.entries.is_fresh.address && !setting.facts().any(kRoot);
    }
    if (failure == Failure::kNotRoot || failure == Failure::kSlotOutsideHeap) {
      return spec.heap_bytes != 0;
    }
    return true;
  });
}

std::vector<Case> simpler_cases(const Setting& setting, const Case& c) {
  std::vector<Case> cases;
  const auto with = [&]<class T>(T Case::* member, std::type_identity_t<T> simpler) {
    Case changed = c;
    changed.*member = simpler;
    if (changed != c && is_legal(setting, changed)) cases.push_back(changed);
  };
  const auto with_less = [&](std::uint64_t Case::* member) {
    with(member, 0);
    with(member, c.*member / 2);
    if (c.*member > 0 && c.*member <= 256) with(member, c.*member - 1);
  };
  constexpr std::uint64_t kAmpleRoom = 16;

  with(&Case::noise, 0);
  with(&Case::stack_is_misaligned, false);
  with(&Case::cards_are_read_only, false);
  with(&Case::refines_cards, false);
  with(&Case::marking, 0);
  if (c.marking > 1) with(&Case::marking, 1);
  with(&Case::satb_room, kAmpleRoom);
  with(&Case::card_room, kAmpleRoom);
  with(&Case::card, setting.sandbox->spec().clean_card);
  with(&Case::old, Value());
  // A null beside a reference would hide which of the two the code mistook for the other.
  if (c.old == Value()) {
    with(&Case::value, Value());
  } else if (const Address any = c.owner.address(); c.value == Value() &&
                                                    setting.sandbox->window.contains(any) &&
                                                    any != setting.codec().base) {
    with(&Case::value, setting.codec().box(c.owner));
  }
  with(&Case::expected, Value());
  with_less(&Case::index);
  if (is_range(setting.stub.recipe)) with_less(&Case::count);
  // A shorter array may start to fit, but a TLAB with that much room may be only pretended.
  if (c.tlab_room_bytes <= kMaxFittingBytes) with_less(&Case::length);
  with(&Case::is_cached, false);
  with(&Case::is_in_display, false);
  with(&Case::list_position, -1);
  if (c.list_length > 0) with(&Case::list_length, c.list_length - 1);
  return cases;
}

}  // namespace weir::testing
