// The recursive functions of trees and lru. Each is inlined into itself once, and its base case is
// inlined at the calls that remain: level 0 is the function's own node, and level 2 calls again.
#include "tools/workloads/writer.h"

namespace weir::workloads {
namespace {

constexpr std::uint32_t kCallLevel = 2;
constexpr const auto& kSaved = kRegisters.saved;
constexpr const auto& kScratch = kRegisters.scratch;

// build(depth, value)
constexpr Reg kDepthArgument = kScratch[0];
constexpr Reg kValueArgument = kScratch[1];
constexpr Reg kDepth = kSaved[0];
constexpr Reg kRootValue = kSaved[3];
// The finished subtrees of the node at each level. No call follows a right one before its use.
constexpr std::array kLeft{kSaved[1], kSaved[2]};
constexpr std::array kRight{kScratch[2], kScratch[3]};

// total(node at level 2, its left child), which adds to kSum
constexpr std::array kNode{kSaved[0], kSaved[1], kScratch[0], kScratch[1]};
constexpr Reg kSum = kRegisters.result;

Live with_live(Live live, Reg more) {
  live.emplace_back(more);
  return live;
}

}  // namespace

TreeFunctions::TreeFunctions(Writer& writer, const TreeType& tree)
    : writer_(writer),
      ops_(writer.ops()),
      tree_(tree),
      build_(ops_.new_label()),
      total_(ops_.new_label()) {
  RegSet spills{kDepth, kLeft[0], kLeft[1]};
  if (tree.value) spills.add(kRootValue);
  writer.function(tree.value ? "payload" : "build", build_, FrameInfo::with(0, spills), [&] {
    ops_.move(kDepth, kDepthArgument);
    if (tree.value) ops_.move(kRootValue, kValueArgument);
    emit_subtree(kRegisters.result, 0, 0, {});
  });

  writer.function(tree.value ? "total" : "count", total_, FrameInfo::with(0, {kNode[0], kNode[1]}),
                  [&] {
                    ops_.move(kNode[0], kNode[kCallLevel]);
                    ops_.move(kNode[1], kNode[kCallLevel + 1]);
                    writer.emitter().poll({.live_refs = {kNode[0], kNode[1]}});
                    emit_children(0, {});
                  });
}

// ---- Building

void TreeFunctions::build(Operand depth, Operand value, Live live) const {
  ops_.move(kDepthArgument, depth);
  if (tree_.value) ops_.move(kValueArgument, value);
  writer_.emitter().call(build_, {.live_refs = std::move(live)});
}

// result = the subtree that is `place` from the left at `level`
void TreeFunctions::emit_subtree(Reg result, std::uint32_t level, std::uint64_t place, Live live) {
  const Label done = ops_.new_label();
  if (level > 0) {
    const Label inner = ops_.new_label();
    ops_.branch(kDepth, Cond::kNotEqual, level, inner);
    emit_node(result, level, place, {}, live);
    ops_.jump(done);
    ops_.bind(inner);
  }
  if (level == kCallLevel) {
    ops_.sub(kDepthArgument, kDepth, level);
    if (tree_.value) emit_value(kValueArgument, level, place);
    writer_.emitter().call(build_, {.live_refs = std::move(live)});
    ops_.move(result, kRegisters.result);
  } else {
    emit_subtree(kLeft[level], level + 1, 2 * place, live);
    emit_subtree(kRight[level], level + 1, 2 * place + 1, with_live(live, kLeft[level]));
    emit_node(result, level, place, {{tree_.left, kLeft[level]}, {tree_.right, kRight[level]}},
              live);
  }
  ops_.bind(done);
}

void TreeFunctions::emit_node(Reg result, std::uint32_t level, std::uint64_t place,
                              std::vector<Initial> fields, Live live) {
  if (tree_.value) {
    emit_value(kValueArgument, level, place);
    fields.push_back({*tree_.value, kValueArgument});
  }
  writer_.make(result, tree_.type, fields, std::move(live));
}

// Each level doubles the value, and a right turn adds one.
void TreeFunctions::emit_value(Reg result, std::uint32_t level, std::uint64_t place) {
  ops_.shift_left(result, kRootValue, level);
  ops_.add(result, result, place);
}

// ---- Adding up

void TreeFunctions::total(Reg root, Live live) const {
  ops_.move(kNode[kCallLevel], root);
  ops_.move(kSum, 0);
  emit_weight(kNode[kCallLevel]);
  writer_.load(kNode[kCallLevel + 1], kNode[kCallLevel], tree_.left);
  writer_.emitter().call(total_, {.live_refs = std::move(live)});
}

void TreeFunctions::emit_weight(Reg node) const {
  tree_.value ? ops_.add_mem(kSum, {node, tree_.value->offset}) : ops_.add(kSum, kSum, 1);
}

// Adds the node at `level`, and all below it.
void TreeFunctions::emit_visit(std::uint32_t level, const Live& live) {
  const Label done = ops_.new_label();
  emit_weight(kNode[level]);
  writer_.load_or(kNode[level + 1], Emitter::field(kNode[level], tree_.left), done);
  if (level == kCallLevel) {
    writer_.emitter().call(total_, {.live_refs = live});
  } else {
    emit_children(level, live);
  }
  ops_.bind(done);
}

// Adds both subtrees of the node at `level`, whose left child is loaded.
void TreeFunctions::emit_children(std::uint32_t level, const Live& live) {
  emit_visit(level + 1, with_live(live, kNode[level]));
  writer_.load(kNode[level + 1], kNode[level], tree_.right);
  emit_visit(level + 1, live);
}

}  // namespace weir::workloads
