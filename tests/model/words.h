// The words that a program plants as ambiguous roots.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "tests/model/scenario.h"
#include "weir/heap.h"

namespace weir::test {

// They lie in two named ranges. Under conservative_stacks, every other one is on the stack instead.
class Words {
 public:
  using OnStack = std::array<volatile std::uint64_t, kWordCount>;

  // `on_stack` is a local of the attached thread.
  Words(Heap& heap, OnStack& on_stack);

  // Bare, or in the heap's encoding.
  void plant(std::uint32_t index, Address target, Random& random);
  void plant_noise(std::uint32_t index, Random& random) { write(index, random.next()); }

  // Whether some reading of some word points into the object, or one past its end.
  bool touches(Ref object) const;

 private:
  std::uint64_t encoded(Address target, Random& random) const;
  void write(std::uint32_t index, std::uint64_t bits);

  Heap& heap_;
  const RefCodec codec_;
  OnStack& on_stack_;
  std::vector<std::uint64_t> named_;
  std::array<Registration, 2> registrations_;
  std::vector<std::array<Address, 4>> readings_;  // by word
};

}  // namespace weir::test
