// Reading weak constants: the keys of inline caches.
#include "stubs/recipes.h"

namespace weir {
namespace detail {
namespace {

// The heap clears and updates the cell while code may read it, so one aligned access must do.
Address checked_cell(const Builder& b, WeakConstant constant) {
  const Address cell = constant.cell();
  if (!cell) b.refuse_operation("the weak constant's cell is null");
  if (cell.bits() % sizeof(Value) != 0) {
    b.refuse_operation("the weak constant's cell at ", hex(cell.bits()), " is not aligned");
  }
  return cell;
}

}  // namespace
}  // namespace detail

void Emitter::load_weak_constant(Reg result, WeakConstant constant) {
  detail::Builder& b = *builder_;
  b.operation("load_weak_constant", [&] {
    b.check_result(result);
    b.note("the address of the weak constant's cell");
    b.move(result, detail::checked_cell(b, constant));
    load_weak(result, {{result}, SlotKind::kValue});
  });
}

void Emitter::branch_unless_cached(Reg value, WeakConstant constant, Label miss) {
  using detail::Cond;
  detail::Builder& b = *builder_;
  b.operation("branch_unless_cached", [&] {
    b.check_input("the value", value);
    // if (*cell != value || value == 0) goto miss
    b.note("miss unless the weak constant's cell holds the value");
    const detail::Temp cell(b);
    b.move(cell, detail::checked_cell(b, constant));
    b.branch_mem({cell}, Cond::kNotEqual, value, miss, "another value cached");
    b.note("miss if the cell is empty, or its object is dead");
    b.branch(value, Cond::kEqual, 0, miss, "nothing cached");
  });
}

}  // namespace weir
