// A seed decides a heap's options, the style of its code, and a program to run on it.
#pragma once

#include <cstdint>
#include <string>

#include "tests/model/function_builder.h"
#include "tests/model/graph.h"
#include "weir/heap_options.h"

namespace weir::test {

// SplitMix64, which gives the same numbers with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9e37'79b9'7f4a'7c15;
    z = (z ^ (z >> 30)) * 0xbf58'476d'1ce4'e5b9;
    z = (z ^ (z >> 27)) * 0x94d0'49bb'1331'11eb;
    return z ^ (z >> 31);
  }
  std::uint32_t below(std::uint64_t limit) { return static_cast<std::uint32_t>(next() % limit); }
  bool one_in(std::uint32_t odds) { return below(odds) == 0; }

 private:
  std::uint64_t state_;
};

struct Scenario {
  std::uint64_t seed = 0;
  HeapOptions heap;
  CodeStyle code;
  bool watches_objects = false;  // with a Listener
  bool is_crowded = false;       // the program runs the heap out of memory
  bool plants_words = false;     // in named ranges, and under conservative_stacks on the stack too
  bool is_by_page = false;       // the heap is charged by page at the start of every step
  std::uint32_t steps = 0;
};

Scenario draw_scenario(Collector collector, Barrier barrier, RefEncoding refs, std::uint64_t seed);

// What may be added to a scenario. Ambiguous words come with or without charging by page.
enum class Twist : std::uint8_t { kNamedWords, kStackWords, kByPage };
Scenario twisted(Scenario scenario, Twist twist);

// Gives a scenario with tags one of the encodings of its family, which take turns: `tagged` or
// `tagged32`; and `nanbox`, kTagRange or kBarePointers. Three in four get a cleared_weak as well.
Scenario with_tags_in_turn(Scenario scenario, std::uint64_t turn);

std::string describe(const Scenario& scenario);

// Every step is valid, and names only objects that strong slots lead to at that point.
Program generate_program(const Scenario& scenario);

}  // namespace weir::test
