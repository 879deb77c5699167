#include "tests/model/words.h"

#include <algorithm>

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
  switch (codec_.encoding) {
    case RefEncoding::kCompressed: {
      const std::uint64_t half = codec_.encode(codec_.box(aligned)) & UINT32_MAX;
      const std::uint64_t other = random.next() >> 32;
      return random.one_in(2) ? other << 32 | half : half << 32 | other;
    }
    case RefEncoding::kTagged:
      return codec_.box(aligned, std::uint64_t{random.below(4)} << 1).bits();
    case RefEncoding::kNanBox:
      return codec_.box(Ref(target), std::uint64_t{random.below(4)} << 48).bits();
    default:
      return target.bits();
  }
}

void Words::write(std::uint32_t index, std::uint64_t bits) {
  if (heap_.options().conservative_stacks && index % 2 == 0) {
    on_stack_[index] = bits;
  } else {
    named_[index] = bits;
  }
  readings_[index] = {Address(bits), codec_.unbox(Value(bits)).address()};
  if (codec_.encoding != RefEncoding::kCompressed) return;
  readings_[index][1] = Address(codec_.decode(bits & UINT32_MAX).bits());
  readings_[index][2] = Address(codec_.decode(bits >> 32).bits());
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
