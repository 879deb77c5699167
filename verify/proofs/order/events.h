// What a thread does that a memory model can see.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "verify/proofs/machine/executor.h"

namespace weir::testing::proofs {

struct Event {
  enum class Kind : std::uint8_t {
    kLoad,
    kStore,
    kFence,
    kBranch,  // on the result of `source`
  };

  Kind kind = Kind::kLoad;
  std::string location = {};
  Order order = Order::kPlain;
  Atomicity atomicity = Atomicity::kNone;
  Fence fence = Fence::kFull;

  // A thread's loads are numbered from 0. Each has a register of that number.
  std::size_t load = 0;
  std::optional<std::size_t> source = {};  // the load that a branch or an address depends on
  std::optional<std::size_t> copies = {};  // the load whose result a store writes
  int value = 0;                           // what it writes otherwise

  bool is(Kind wanted, const std::string& place) const {
    return kind == wanted && location == place;
  }
};

using Events = std::vector<Event>;

// The load of `location` that the last branch on any of them goes by.
inline std::optional<std::size_t> deciding_load(const Events& events, const std::string& location) {
  std::set<std::optional<std::size_t>> loads;
  std::optional<std::size_t> deciding;
  for (const Event& event : events) {
    if (event.is(Event::Kind::kLoad, location)) loads.insert(event.load);
    if (event.kind == Event::Kind::kBranch && loads.contains(event.source)) deciding = event.source;
  }
  return deciding;
}

// A register's or a location's value at the end.
struct Observation {
  std::optional<std::size_t> thread;  // none: a location
  std::size_t load = 0;
  std::string location = {};
  int value = 0;
  bool is_equal = true;
};

// Every location starts as 0, unless `initial` says otherwise. The outcome is that all
// observations hold.
struct Litmus {
  std::string name;
  std::string outcome_in_words;
  std::vector<Events> threads;
  std::vector<Observation> outcome;
  std::vector<std::pair<std::string, int>> initial = {};
  bool is_allowed = false;
};

// The threads and the condition in herd7's syntax, without the heading. herd7 says "Ok" if the
// outcome is as allowed or as forbidden as the test claims.
std::string litmus_body(const Litmus& test, Isa isa);

}  // namespace weir::testing::proofs
