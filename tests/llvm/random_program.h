// Seeded random programs, each as textual IR and as a model in C++ that needs no collector. This
// has no header of LLVM's, so a cross build can run the programs too.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "weir/heap.h"

namespace weir::test {

// The types that the programs use, which the IR names @Node, @Branch, @Array and @Record.
struct ProgramTypes {
  explicit ProgramTypes(Heap& heap);

  const Type& node;    // left, right, keeper, weak, raw; id, small
  const Type& branch;  // a subtype of it
  const Type& array;
  const Type& record;  // a tail of (key, value)
};

struct ModelObject;

// Null, a number, or an object.
struct ModelValue {
  ModelObject* object = nullptr;
  std::uint64_t number = 0;

  bool operator==(const ModelValue&) const = default;
};

struct ModelObject {
  enum NodeSlot : std::uint8_t { kLeft, kRight, kKeeper, kWeak, kRaw, kNodeSlotCount };
  static constexpr std::array kSlotNames{"left", "right", "keeper", "weak", "raw"};

  const Type* type = nullptr;
  std::vector<ModelValue> slots;    // a node's, the elements, or the values of a tail
  std::vector<std::uint64_t> data;  // a node's id and small, or the keys of a tail
};

struct Model {
  std::deque<ModelObject> objects;
  ModelValue root;
  std::uint64_t sum = 0;  // of all that the program has read

  // Zeroed. A node has no length.
  ModelObject* allocate(const Type& type, std::uint64_t length = 0);
};

struct RandomProgram {
  // Defines `i64 @main(ptr thread, i64 input)`, which gives the sum. It calls the runtime function
  // `Value @tick(ptr thread, Value)`, which may collect and gives its argument back, and keeps its
  // objects from one run to the next in the Value at `root`.
  std::string text;
  std::function<void(Model&, std::uint64_t input)> run;
};

RandomProgram generate_program(std::uint64_t seed, const ProgramTypes& types, const RefCodec& refs,
                               Address root);

}  // namespace weir::test
