// What other threads need of the code's accesses. No state of one thread shows it, so these rules
// watch the accesses and fences of each path.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "verify/proofs/compare/problem.h"
#include "verify/proofs/machine/executor.h"

namespace weir::testing::proofs {

class OrderRules {
 public:
  static constexpr std::string_view kLoadedTwice =
      "a slot is loaded twice, and another thread may store between the two";

  explicit OrderRules(const Problem& problem);
  bool operator==(const OrderRules&) const = default;

  // `pc` tells the instructions apart.
  void on_load(const Area& area, Place place, const Access& access, std::uint64_t pc);
  void on_store(const Area& area, Place place, const Access& access);
  void on_fence(Fence fence);
  // Also for an access to the stack: on x86-64 each atomic instruction is a full fence.
  void on_any_access(const Access& access);
  void on_retry() { has_loaded_slot_ = false; }  // after an exclusive store has failed
  void on_return();

  // Whether a load of a card could still pass the store of its slot.
  bool may_load_stale_card() const { return orders_cards_ && !is_fenced_; }

  // `words` must be a literal. Only the first is kept.
  void note_fault(std::string_view words) { fault_ = fault_.value_or(words); }
  std::optional<std::string_view> fault() const { return fault_; }

 private:
  void check_slot_access(const Area& area, Place place, const Access& access);
  void check_field_load(const Area& area, Place place, const Access& access);

  // What the preset and the recipe promise, and the ISA does not give for free.
  bool orders_cards_;
  bool has_one_slot_;
  bool is_atomic_;
  bool is_weakly_ordered_;
  bool acquires_;
  bool releases_;

  bool is_fenced_ = false;  // a full fence has come, and no store of a slot since
  bool has_loaded_slot_ = false;
  std::optional<std::uint64_t> slot_load_pc_;
  bool has_treated_card_ = false;
  bool owes_acquire_ = false;
  bool owes_publication_ = false;
  std::optional<std::string_view> fault_;
};

}  // namespace weir::testing::proofs
