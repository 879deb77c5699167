// A growing list of ops, which are built where they stay.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

#include "stubs/inlining.h"
#include "stubs/op.h"

namespace weir::detail {

// Not a plain vector, whose push_back has an op built on the stack and then copied. Reading in wide
// words what was just written field by field stalls for as long as an instruction takes to encode.
class OpList {
 public:
  static constexpr std::size_t kFirstCapacity = 64;

  explicit OpList(std::size_t capacity = kFirstCapacity) { reserve(capacity); }

  std::size_t size() const { return static_cast<std::size_t>(end_ - begin_.get()); }
  std::span<Op> from(std::size_t first) { return {begin_.get() + first, end_}; }

  // There is always room for one more.
  WEIR_ALWAYS_INLINE void push(const Op& op) {
    new (end_) Op(op);
    if (++end_ == limit_) reserve(2 * size());
  }
  Op pop() { return *--end_; }
  // `ops` must lie elsewhere.
  void append(std::span<const Op> ops) {
    if (ops.size() >= static_cast<std::size_t>(limit_ - end_)) reserve(2 * (size() + ops.size()));
    if (!ops.empty()) std::memcpy(end_, ops.data(), ops.size_bytes());
    end_ += ops.size();
  }
  void truncate(std::size_t size) { end_ = begin_.get() + size; }

 private:
  struct Free {
    void operator()(Op* memory) const { ::operator delete(memory); }
  };

  [[gnu::noinline]] void reserve(std::size_t capacity) {
    Op* const memory = static_cast<Op*>(::operator new(capacity * sizeof(Op)));
    end_ = std::uninitialized_copy(begin_.get(), end_, memory);
    begin_.reset(memory);
    limit_ = memory + capacity;
  }

  std::unique_ptr<Op, Free> begin_;
  Op* end_ = nullptr;
  Op* limit_ = nullptr;
};

}  // namespace weir::detail
