// build() and count() of trees, for a run that reports its progress. They recurse down to
// kStepDepth, and leave each subtree there to the plain functions, which so stay as they are.
#pragma once

#include "tools/workloads/writer.h"

namespace weir::workloads {

// Marks::advance, as a function that emitted code can call.
void advance_marks(Marks* marks, std::uint64_t work);

// Both calls keep only kRegisters.saved, and `live` lists those that hold references.
class SteppedTrees {
 public:
  // Emits both functions.
  SteppedTrees(Writer& writer, const TreeType& tree, const TreeFunctions& plain);

  // kRegisters.result = build(depth). `depth` is a saved register, and `marks` holds a Marks*.
  void build(Reg depth, const Mem& marks, Live live) const;
  // kRegisters.result = count(root), for a tree of that depth.
  void count(Reg root, Reg depth, const Mem& marks, Live live) const;

 private:
  void emit_build() const;
  void emit_count() const;
  void emit_advance() const;
  void emit_recursion(Label function, Live live) const;

  Writer& writer_;
  detail::Builder& ops_;
  const TreeType& tree_;
  const TreeFunctions& plain_;
  Label build_;
  Label count_;
};

}  // namespace weir::workloads
