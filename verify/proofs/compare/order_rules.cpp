#include "verify/proofs/compare/order_rules.h"

#include <utility>

#include "verify/generate/case.h"
#include "verify/proofs/compare/cells.h"
#include "verify/sandbox/barrier_promises.h"

namespace weir::testing::proofs {

OrderRules::OrderRules(const Problem& problem) {
  const Recipe recipe = problem.subject.stub.recipe;
  orders_cards_ = promises_of(problem.spec.barrier).orders_card_load;
  has_one_slot_ = !is_range(recipe);
  is_atomic_ = recipe == Recipe::kCompareAndSwap || recipe == Recipe::kExchange;
  is_weakly_ordered_ = problem.subject.isa != Isa::kX64;
  acquires_ = is_weakly_ordered_ && (is_atomic_ || recipe == Recipe::kLoadAcquire);
  releases_ = is_weakly_ordered_ && (is_atomic_ || recipe == Recipe::kStoreRelease);
}

void OrderRules::check_slot_access(const Area& area, Place place, const Access& access) {
  if (place.offset % area.cell_bytes != 0 || access.bytes % area.cell_bytes != 0)
    note_fault("a slot is read or written in parts");
  if (is_atomic_ && access.atomicity == Atomicity::kNone)
    note_fault("the slot is not updated atomically");
}

// What shares a word with the header has at most 4 bytes.
void OrderRules::check_field_load(const Area& area, Place place, const Access& access) {
  const auto check_word = [&](std::int64_t offset, int low_bit, int, int width) {
    if (offset + (low_bit + width) / 8 <= area.header_bytes) return;
    const int field_width = offset < area.header_bytes ? 32 : 64;
    if (low_bit % field_width != 0 || width % field_width != 0)
      note_fault("a word of the object, which may be a slot, is read in parts");
  };
  for_each_cell(place.offset, access.bytes, 8, check_word);
}

void OrderRules::on_load(const Area& area, Place place, const Access& access, std::uint64_t pc) {
  if (area.sharing == Sharing::kCards && is_fenced_) has_treated_card_ = true;
  if (area.sharing == Sharing::kFields) check_field_load(area, place, access);
  if (area.sharing == Sharing::kCache && access.bytes != area.cell_bytes)
    note_fault("the subtype's cache is read in parts");
  if (area.sharing != Sharing::kSlots) return;
  check_slot_access(area, place, access);
  if (acquires_ && access.order == Order::kPlain) owes_acquire_ = true;

  // A store may be made by an exchange, for its fence. Reloads sees to that, and to a range.
  const bool is_half_of_store = !is_atomic_ && access.atomicity != Atomicity::kNone;
  if (!has_one_slot_ || is_half_of_store) return;
  if (std::exchange(has_loaded_slot_, true)) note_fault(kLoadedTwice);
  // Other code could go by what the first try saw, and no state of one thread would show it.
  if (std::exchange(slot_load_pc_, pc).value_or(pc) != pc)
    note_fault("an exclusive store that fails does not lead back to its own load");
}

void OrderRules::on_store(const Area& area, Place place, const Access& access) {
  if (area.sharing == Sharing::kCards) has_treated_card_ = true;
  if (area.sharing == Sharing::kOncePublished && is_weakly_ordered_) owes_publication_ = true;
  if (area.sharing == Sharing::kCache && access.bytes != area.cell_bytes)
    note_fault("the subtype's cache is written in parts");
  if (area.sharing != Sharing::kSlots) return;

  check_slot_access(area, place, access);
  if (releases_ && access.order != Order::kRelease && !is_fenced_)
    note_fault("the store of the slot has no release order");
  if (orders_cards_ && has_treated_card_)
    note_fault("a slot is stored after its card is treated, and not before the StoreLoad fence");
  is_fenced_ = false;
}

void OrderRules::on_fence(Fence fence) {
  if (fence == Fence::kFull) is_fenced_ = true;
  if (fence == Fence::kFull || (fence == Fence::kLoads && !is_atomic_)) owes_acquire_ = false;
  if (fence != Fence::kLoads) owes_publication_ = false;
}

void OrderRules::on_any_access(const Access& access) {
  if (!is_weakly_ordered_ && access.atomicity == Atomicity::kInstruction) on_fence(Fence::kFull);
}

void OrderRules::on_return() {
  if (owes_acquire_) note_fault("the load of the slot has no acquire order");
  if (owes_publication_)
    note_fault("no StoreStore fence follows the stores that initialise the object");
}

}  // namespace weir::testing::proofs
