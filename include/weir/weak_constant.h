// A constant of emitted code that does not keep its object alive.
#pragma once

#include "weir/value.h"

namespace weir {

// A cell that holds a Value, follows its object, and becomes 0 when that dies: the key of an inline
// cache. ConstantPool::add_weak makes one, and it lasts as long as the pool's other constants.
class WeakConstant {
 public:
  constexpr WeakConstant() = default;
  constexpr explicit WeakConstant(Address cell) : cell_(cell) {}

  constexpr Address cell() const { return cell_; }  // null for WeakConstant()
  constexpr bool operator==(const WeakConstant&) const = default;

 private:
  Address cell_;
};

}  // namespace weir
