// The two ways to reach a heap, behind one interface.
#pragma once

#include <cstdint>
#include <memory>

#include "tests/model/function_builder.h"
#include "weir/heap.h"

namespace weir::test {

enum class Mode : std::uint8_t { kInterpreter, kEmitted };

// Each function is the Interpreter's of the same name.
class Path {
 public:
  virtual ~Path() = default;

  virtual Value load(Slot slot) = 0;
  virtual Value load_weak(Slot slot) = 0;
  virtual void store(Slot slot, Value value, Facts facts) = 0;
  virtual void store_release(Slot slot, Value value) = 0;
  virtual void store_owned(Ref owner, Slot slot, Value value, Facts facts) = 0;
  virtual Value compare_and_swap(Slot slot, Value expected, Value desired) = 0;
  virtual Value exchange(Slot slot, Value value) = 0;
  virtual void copy_slots(Slot target, Slot source, std::uint64_t count) = 0;
  virtual void fill_slots(Slot target, std::uint64_t count, Value value) = 0;

  // In a tail. The load of a weak field is a weak one.
  virtual Value load_tail(Ref object, const TailField& field, std::uint64_t index) = 0;
  virtual void store_tail(Ref object, const TailField& field, std::uint64_t index, Value value,
                          Facts facts) = 0;
  virtual Address element_address(Ref object, const TailField& field, std::uint64_t index) = 0;

  // Of any type without size_of. `carried` lives across the allocation, and is updated.
  virtual Ref allocate(const Type& type, std::uint64_t length, Value& carried) = 0;
  virtual Ref clone(Ref object) = 0;
  virtual void poll() = 0;
};

std::unique_ptr<Path> interpreter_path(Mutator& mutator);
std::unique_ptr<Path> emitted_path(Mutator& mutator, CodeStyle style);

}  // namespace weir::test
