// The interpreter path, run on terms. This header includes none that the interpreter path does,
// since specification.cpp reads those with other meanings.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "verify/proofs/terms/term.h"

namespace weir {
enum class Recipe : std::uint8_t;
}  // namespace weir

namespace weir::testing::proofs {

// All that the interpreter path asks of its surroundings. Any of these may throw.
class World {
 public:
  virtual ~World() = default;

  virtual bool decide(Term condition) = 0;
  // The number that `term` is on this path.
  virtual std::uint64_t pin(Term term) = 0;
  virtual Term load(Term address, int bytes) = 0;
  virtual void store(Term address, Term value) = 0;
  virtual void zero(Term address, Term size_bytes) = 0;
  virtual Term call(std::uint64_t entry, std::span<const Term> arguments) = 0;
};

class Specification {
 public:
  // The numbers of a VmSpec in the order of detail::for_each_field, and then those that
  // for_each_constant visits. An optional offset takes two: whether it is set, and its value.
  explicit Specification(std::span<const std::uint64_t> numbers);
  Specification(const Specification&) = delete;
  Specification& operator=(const Specification&) = delete;
  ~Specification();

  // With the inputs that recipe.h lists, and the stub's constants. Gives 0 if there is no result.
  Term run(World& world, Recipe recipe, Term thread, std::span<const Term> inputs) const;

 private:
  struct Constants;
  std::unique_ptr<Constants> constants_;
};

void for_each_constant(auto& shortcuts, auto& stub, auto&& visit) {
  const auto visit_all = [&](auto&... fields) { (visit(fields), ...); };
  visit_all(shortcuts.region_bytes, shortcuts.slot_shift);
  visit_all(stub.offset, stub.kind, stub.facts, stub.length, stub.tag, stub.constant, stub.root,
            stub.index, stub.stride_bytes);
  auto& type = stub.type;
  visit_all(type.descriptor, type.layout, type.super_check_offset, type.tail.offset,
            type.tail.element_bytes, type.tail.needs_slow_path);
}

}  // namespace weir::testing::proofs
