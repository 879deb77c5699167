// A splay tree whose nodes, each with a tree of pairs and texts, are replaced one at a time. Nearly
// everything that it allocates grows old.
#pragma once

#include "bench/classic/numbers.h"
#include "bench/classic/programs.h"

namespace weir::classic {

template <template <std::size_t> class Frame>
class Splay : Objects {
 public:
  explicit Splay(const Objects& objects) : Objects(objects) {}

  std::uint64_t run(SplaySize size) const {
    Frame<1> frame(mutator);
    auto root = frame.hold(0, Ref());
    std::uint64_t random = 42, checksum = 0;
    for (std::uint64_t i = 0; i < size.nodes + size.replacements; ++i) {
      random = next_random(random);
      const Ref node = make_node(random >> 2, size.payload_depth);
      insert_above(node, root);
      root = node;
      if (i >= size.nodes) {
        // Remove the greatest key below the new one, or else the new one.
        Ref victim = node;
        if (const Ref below = left(node)) {
          victim = splay(below, key(node));
          set_left(node, left(victim));
        } else {
          root = right(node);
        }
        checksum = mix(checksum, key(victim) + probe(victim, size.payload_depth, i));
      }
      advance(1 + nodes_in(size.payload_depth + 1));
      end_step();
    }
    return checksum;
  }

 private:
  static constexpr std::uint64_t kTextBytes = 40;

  std::uint64_t& key(Ref node) const { return word(node, types.splay.key); }
  Ref left(Ref node) const { return get(node, types.splay.left); }
  Ref right(Ref node) const { return get(node, types.splay.right); }
  [[gnu::always_inline]] void set_left(Ref node, Ref child) const {
    put(node, types.splay.left, child);
  }
  [[gnu::always_inline]] void set_right(Ref node, Ref child) const {
    put(node, types.splay.right, child);
  }

  Ref make_node(std::uint64_t new_key, std::uint64_t payload_depth) const {
    Frame<1> frame(mutator);
    const auto payload = frame.hold(0, make_payload(payload_depth, new_key));
    const Ref node = make(types.splay.type);
    init(node, types.splay.payload, payload);
    key(node) = new_key;
    return node;
  }

  Ref make_payload(std::uint64_t depth, std::uint64_t seed) const {
    Frame<2> frame(mutator);
    const auto first =
        frame.hold(0, depth == 0 ? make_text(0, kTextBytes) : make_payload(depth - 1, seed));
    const auto second =
        frame.hold(1, depth == 0 ? make_text(seed, kTextBytes) : make_payload(depth - 1, seed + 1));
    const Ref pair = make(types.pair.type);
    init(pair, types.pair.first, first);
    init(pair, types.pair.second, second);
    return pair;
  }

  // A word from one text of the node's payload. Each bit of `path` is a turn.
  std::uint64_t probe(Ref node, std::uint64_t depth, std::uint64_t path) const {
    Ref pair = get(node, types.splay.payload);
    for (; depth > 0; --depth, path >>= 1) {
      pair = get(pair, (path & 1) == 0 ? types.pair.first : types.pair.second);
    }
    return words(get(pair, types.pair.second))[1];
  }

  // Makes `node` the root of `tree`.
  void insert_above(Ref node, Ref tree) const {
    if (!tree) return;
    const Ref nearest = splay(tree, key(node));
    if (key(node) > key(nearest)) {
      set_left(node, nearest);
      set_right(node, right(nearest));
      set_right(nearest, Ref());
    } else {
      set_right(node, nearest);
      set_left(node, left(nearest));
      set_left(nearest, Ref());
    }
  }

  // Top-down. Gives the new root, which has `wanted` or a key next to it.
  Ref splay(Ref top, std::uint64_t wanted) const {
    // What has been passed: the trees of lesser and of greater keys, and where each one grows.
    Ref lesser, lesser_last, greater, greater_first;
    while (wanted != key(top)) {
      if (wanted < key(top)) {
        if (const Ref child = left(top); child && wanted < key(child)) {
          set_left(top, right(child));
          set_right(child, top);
          top = child;
        }
        if (!left(top)) break;
        if (greater) set_left(greater_first, top);
        if (!greater) greater = top;
        greater_first = std::exchange(top, left(top));
      } else {
        if (const Ref child = right(top); child && wanted > key(child)) {
          set_right(top, left(child));
          set_left(child, top);
          top = child;
        }
        if (!right(top)) break;
        if (lesser) set_right(lesser_last, top);
        if (!lesser) lesser = top;
        lesser_last = std::exchange(top, right(top));
      }
    }
    if (lesser) {
      set_right(lesser_last, left(top));
      set_left(top, lesser);
    }
    if (greater) {
      set_left(greater_first, right(top));
      set_right(top, greater);
    }
    return top;
  }
};

}  // namespace weir::classic
