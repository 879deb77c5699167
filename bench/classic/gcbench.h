// Short-lived binary trees of several sizes, built from either end, beside a long-lived tree and
// a long-lived array.
#pragma once

#include <algorithm>

#include "bench/classic/numbers.h"
#include "bench/classic/programs.h"

namespace weir::classic {

template <template <std::size_t> class Frame>
class GcBench : Objects {
 public:
  explicit GcBench(const Objects& objects) : Objects(objects) {}

  std::uint64_t run(GcBenchSize size) const {
    Frame<2> frame(mutator);
    const auto long_lived = frame.hold(0, top_down(size.depth));
    const auto array = frame.hold(1, make_bytes(8 * size.array_words));
    for (std::uint64_t first = 0; first < size.array_words / 2; first += kStepWork) {
      fill(words(array), first, std::min(first + kStepWork, size.array_words / 2));
      advance(kStepWork);
      poll();
    }

    std::uint64_t checksum = 0;
    for (std::uint64_t depth = 4; depth <= size.depth; depth += 2) {
      const std::uint64_t trees = nodes_in(size.depth + 2) / nodes_in(depth);
      for (std::uint64_t i = 0; i < trees; ++i) {
        checksum = mix(checksum, path_sum(top_down(depth), i) + i);
        end_tree(depth);
      }
      for (std::uint64_t i = 0; i < trees; ++i) {
        checksum = mix(checksum, path_sum(bottom_up(depth), i) + i);
        end_tree(depth);
      }
    }
    checksum = mix(checksum, tree_sum(long_lived));
    return mix(checksum, words(array)[1000]);
  }

 private:
  static void fill(std::uint64_t* array, std::uint64_t first, std::uint64_t end) {
    for (std::uint64_t i = first; i < end; ++i) array[i] = i * i;
  }

  // A large tree reports its work by subtrees, and a small one as a whole.
  void pass_node(std::uint64_t depth) const {
    if (depth == kStepDepth) advance(nodes_in(kStepDepth));
  }
  void end_tree(std::uint64_t depth) const {
    if (depth < kStepDepth) advance(nodes_in(depth));
    end_step();
  }

  Ref top_down(std::uint64_t depth) const {
    Frame<1> frame(mutator);
    const auto root = frame.hold(0, make(types.tree.type));
    populate(root, depth);
    return root;
  }

  void populate(Ref leaf, std::uint64_t depth) const {
    if (depth == 0) return;
    pass_node(depth);
    Frame<1> frame(mutator);
    const auto node = frame.hold(0, leaf);
    const Ref left = make(types.tree.type);
    put(node, types.tree.left, left);
    const Ref right = make(types.tree.type);
    put(node, types.tree.right, right);
    word(node, types.tree.depth) = depth;
    populate(get(node, types.tree.left), depth - 1);
    populate(get(node, types.tree.right), depth - 1);
  }

  Ref bottom_up(std::uint64_t depth) const {
    if (depth == 0) return make(types.tree.type);
    pass_node(depth);
    Frame<2> frame(mutator);
    const auto left = frame.hold(0, bottom_up(depth - 1));
    const auto right = frame.hold(1, bottom_up(depth - 1));
    const Ref node = make(types.tree.type);
    init(node, types.tree.left, left);
    init(node, types.tree.right, right);
    word(node, types.tree.depth) = depth;
    return node;
  }

  // Each bit of `path` is a turn.
  std::uint64_t path_sum(Ref node, std::uint64_t path) const {
    std::uint64_t sum = 0;
    for (; node; path >>= 1) {
      sum += word(node, types.tree.depth) + 1;
      node = get(node, (path & 1) == 0 ? types.tree.left : types.tree.right);
    }
    return sum;
  }

  // May collect.
  std::uint64_t tree_sum(Ref root) const {
    if (!root) return 0;
    Frame<1> frame(mutator);
    const auto node = frame.hold(0, root);
    const std::uint64_t depth = word(node, types.tree.depth);
    pass_node(depth);
    poll();
    const std::uint64_t left_sum = tree_sum(get(node, types.tree.left));
    return depth + 1 + left_sum + tree_sum(get(node, types.tree.right));
  }
};

}  // namespace weir::classic
