#include "tests/model/words.h"

#include <algorithm>

#include "tests/model/encodings.h"

namespace weir::test {

Words::Words(Heap& heap, OnStack& on_stack)
    : heap_(heap),
      codec_(heap.config()->refs),
      on_stack_(on_stack),
      named_(kWordCount),
      readings_(kWordCount) {
  constexpr std::uint64_t kHalfBytes = kWordCount / 2 * sizeof(std::uint64_t);
  const Address first = Address::of(named_.data());
  registrations_ = {heap.add_ambiguous_roots("low words", first, kHalfBytes),
                    heap.add_ambiguous_roots("high words", first + kHalfBytes, kHalfBytes)};
}

void Words::plant(std::uint32_t index, Address target, Random& random) {
  write(index, random.one_in(2) ? target.bits() : encoded(target, random));
}

// A low tag or a shift leaves no room for the last three bits of an address.
std::uint64_t Words::encoded(Address target, Random& random) const {
  const Ref aligned(Address(target.bits() & ~std::uint64_t{7}));
  const std::uint64_t tag = tag_of(codec_, random.below(kTagCount));
  if (codec_.encoding == RefEncoding::kRaw) return target.bits();
  if (codec_.address_mask % 8 != 0 && codec_.has_tags()) return codec_.box(Ref(target), tag).bits();

  const Value value = codec_.box(aligned, tag);
  if (codec_.slot_bytes() == 8 || (codec_.has_tags() && random.one_in(2))) return value.bits();
  const std::uint64_t half = codec_.encode(value) & UINT32_MAX;
  const std::uint64_t other = random.next() >> 32;
  return random.one_in(2) ? other << 32 | half : half << 32 | other;
}

void Words::write(std::uint32_t index, std::uint64_t bits) {
  if (heap_.options().conservative_stacks && index % 2 == 0) {
    on_stack_[index] = bits;
  } else {
    named_[index] = bits;
  }
  readings_[index] = {Address(bits), codec_.unbox(Value(bits)).address()};
  if (codec_.slot_bytes() == 8) return;
  readings_[index][2] = codec_.unbox(codec_.decode(bits & UINT32_MAX)).address();
  readings_[index][3] = codec_.unbox(codec_.decode(bits >> 32)).address();
}

bool Words::touches(Ref object) const {
  const Address end = object.address() + heap_.size_of(object);
  const auto is_within = [&](Address target) {
    return object.address() <= target && target <= end;
  };
  return std::ranges::any_of(
      readings_, [&](const auto& readings) { return std::ranges::any_of(readings, is_within); });
}

}  // namespace weir::test
