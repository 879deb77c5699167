// A heap with a few types and an attached thread, for tests.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "weir/heap.h"

namespace weir::test {

inline constexpr std::uint64_t kKiB = 1 << 10;
inline constexpr std::uint64_t kMiB = 1 << 20;

// A small heap that is verified at each pause, poisons freed memory, and promotes at once.
HeapOptions checked(std::uint64_t max_bytes = 4 * kMiB);
// The same under low-pause, with marking left to the test.
HeapOptions stepped(std::uint64_t max_bytes = 4 * kMiB);
// Each collector with each barrier that suits it and each encoding.
std::vector<HeapOptions> all_setups(const HeapOptions& base);
// Those of stepped() that are for low-pause.
std::vector<HeapOptions> low_pause_setups();
// "low_pause_g1_lean_raw"
std::string setup_name(const HeapOptions& options);

// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

class World {
 public:
  explicit World(const HeapOptions& options = checked());

  Heap heap;
  const Type& node;  // left, right, number
  const Type& table;
  const Type& bytes;
  const Field left;
  const Field right;
  Mutator mutator;

  // These may collect.
  Ref make(std::uint64_t number);
  Root hold(std::uint64_t number) { return {heap, make(number)}; }
  Root hold_old(std::uint64_t number);
  // Nodes 1 to `length`, linked through `left`, or as many as fit.
  Root make_list(std::uint64_t length);
  // A full tree; its nodes are numbered 1, 2, 3 and so on by level.
  Root make_tree(int depth);
  // A table whose element i is node i + 1.
  Root make_table(std::uint64_t length);
  // Stores a new node into a field or an element.
  void put(const Root& holder, const Field& field, std::uint64_t number);
  void put(const Root& holder, std::uint64_t index, std::uint64_t number);
  void make_garbage(std::uint64_t size_bytes);
  // Replaces random elements of a table from make_table, each with a list of two. Gives its sum.
  // It calls `now_and_then` after each thousand steps.
  std::uint64_t churn(const Root& holder, std::uint64_t steps,
                      const std::function<void()>& now_and_then = {});
  // Starts marking, and waits, parked, until the marking thread has ended that.
  void run_background_marking();

  std::uint64_t number(Ref object) const;
  Ref get(Ref object, const Field& field) const { return mutator.load_ref(object, field); }
  Ref get(Ref array, std::uint64_t index) const;
  // Clears each element whose index is not a multiple of `step`.
  void thin_out(Ref array, std::uint64_t step) const;
  // Of the numbers of all the nodes in a list, a tree, or a table of those.
  std::uint64_t sum(Ref object) const;
  std::uint64_t count(const Type& type);

 private:
  Ref grow_tree(int depth, std::uint64_t number);

  std::int32_t number_offset_;
};

// 1 + 2 + ... + n
constexpr std::uint64_t triangle(std::uint64_t n) { return n * (n + 1) / 2; }

}  // namespace weir::test
