#include "tools/workloads/stepped_trees.h"

namespace weir::workloads {
namespace {

// build(marks, depth) and count(marks, depth, root)
constexpr Reg kMarksIn = kRegisters.scratch[0];
constexpr Reg kDepthIn = kRegisters.scratch[1];
constexpr Reg kRootIn = kRegisters.scratch[2];

constexpr Reg kOwnMarks = kRegisters.saved[0];
constexpr Reg kOwnDepth = kRegisters.saved[1];
constexpr Reg kHeldTree = kRegisters.saved[2];
constexpr Reg kCounted = kRegisters.saved[3];

}  // namespace

void advance_marks(Marks* marks, std::uint64_t work) { marks->advance(work); }

SteppedTrees::SteppedTrees(Writer& writer, const TreeType& tree, const TreeFunctions& plain)
    : writer_(writer),
      ops_(writer.ops()),
      tree_(tree),
      plain_(plain),
      build_(ops_.new_label()),
      count_(ops_.new_label()) {
  writer.function("build_in_steps", build_, FrameInfo::with(0, {kOwnMarks, kOwnDepth, kHeldTree}),
                  [&] { emit_build(); });
  writer.function("count_in_steps", count_,
                  FrameInfo::with(0, {kOwnMarks, kOwnDepth, kHeldTree, kCounted}),
                  [&] { emit_count(); });
}

void SteppedTrees::build(Reg depth, const Mem& marks, Live live) const {
  ops_.load(kMarksIn, marks);
  ops_.move(kDepthIn, depth);
  writer_.emitter().call(build_, {.live_refs = std::move(live)});
}

void SteppedTrees::count(Reg root, Reg depth, const Mem& marks, Live live) const {
  ops_.move(kRootIn, root);
  ops_.load(kMarksIn, marks);
  ops_.move(kDepthIn, depth);
  writer_.emitter().call(count_, {.live_refs = std::move(live)});
}

void SteppedTrees::emit_build() const {
  const Label split = ops_.new_label();
  const Label done = ops_.new_label();
  ops_.move(kOwnMarks, kMarksIn);
  ops_.move(kOwnDepth, kDepthIn);
  ops_.branch(kOwnDepth, Cond::kAbove, kStepDepth, split);

  // tree = plain build(depth); advance; return tree
  plain_.build(kOwnDepth, {}, {});
  ops_.move(kHeldTree, kRegisters.result);
  emit_advance();
  ops_.move(kRegisters.result, kHeldTree);
  ops_.jump(done);

  // return new Node(build(depth - 1), build(depth - 1))
  const Reg right = kRegisters.scratch[2];
  ops_.bind(split);
  emit_recursion(build_, {});
  ops_.move(kHeldTree, kRegisters.result);
  emit_recursion(build_, {kHeldTree});
  ops_.move(right, kRegisters.result);
  writer_.make(kRegisters.result, tree_.type, {{tree_.left, kHeldTree}, {tree_.right, right}}, {});
  ops_.bind(done);
}

void SteppedTrees::emit_count() const {
  const Label split = ops_.new_label();
  const Label done = ops_.new_label();
  ops_.move(kOwnMarks, kMarksIn);
  ops_.move(kOwnDepth, kDepthIn);
  ops_.move(kHeldTree, kRootIn);
  ops_.branch(kOwnDepth, Cond::kAbove, kStepDepth, split);

  // counted = plain count(root); advance
  plain_.total(kHeldTree, {});
  ops_.move(kCounted, kRegisters.result);
  emit_advance();
  ops_.jump(done);

  // counted = 1 + count(root.left) + count(root.right)
  ops_.bind(split);
  writer_.load(kRootIn, kHeldTree, tree_.left);
  emit_recursion(count_, {kHeldTree});
  ops_.add(kCounted, kRegisters.result, 1);
  writer_.load(kRootIn, kHeldTree, tree_.right);
  emit_recursion(count_, {});
  ops_.add(kCounted, kCounted, kRegisters.result);

  ops_.bind(done);
  ops_.move(kRegisters.result, kCounted);
}

// marks->advance(nodes_in(depth))
void SteppedTrees::emit_advance() const {
  const Reg work = kRegisters.scratch[1];
  ops_.move(work, 2);
  ops_.shift_left(work, work, kOwnDepth);
  ops_.sub(work, work, 1);
  ops_.move(kRegisters.scratch[0], kOwnMarks);
  writer_.emitter().call_leaf(Address::of(&advance_marks));
}

// Calls `function` for a child.
void SteppedTrees::emit_recursion(Label function, Live live) const {
  ops_.move(kMarksIn, kOwnMarks);
  ops_.sub(kDepthIn, kOwnDepth, 1);
  writer_.emitter().call(function, {.live_refs = std::move(live)});
}

}  // namespace weir::workloads
