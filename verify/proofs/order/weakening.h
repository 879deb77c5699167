// Changes that take the order out of a thread, to show that a litmus test can fail.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "verify/proofs/order/events.h"

namespace weir::testing::proofs {

// On x86-64 an atomic instruction on the stack serves as one.
inline void drop_fences(Events& events) {
  std::erase_if(events, [](const Event& event) {
    return event.kind == Event::Kind::kFence || event.location == "stack";
  });
}

inline void change_fences(Events& events, Fence weaker) {
  for (Event& event : events) event.fence = weaker;
}

inline void drop_acquire_and_release(Events& events) {
  for (Event& event : events) event.order = Order::kPlain;
}

inline void drop_atomicity(Events& events) {
  for (Event& event : events) event.atomicity = Atomicity::kNone;
}

// A branch stays between the two loads.
inline void drop_address_dependencies(Events& events) {
  for (auto event = events.begin(); event != events.end(); ++event) {
    if (event->kind != Event::Kind::kLoad || !event->source) continue;
    const Event branch{.kind = Event::Kind::kBranch, .source = std::exchange(event->source, {})};
    event = events.insert(event, branch);
  }
}

// Keeps the order within each of the two groups.
void put_first(Events& events, const auto& is_early) {
  Events late = events;
  std::erase_if(late, is_early);
  std::erase_if(events, std::not_fn(is_early));
  events.insert(events.end(), late.begin(), late.end());
}

// Puts the stores to `location` before all else, with the loads that are atomic with them.
inline void hoist_stores(Events& events, const std::string& location) {
  put_first(events, [&](const Event& event) {
    return event.location == location &&
           (event.kind == Event::Kind::kStore || event.atomicity != Atomicity::kNone);
  });
}

inline void sink_stores(Events& events, const std::string& location) {
  put_first(events, [&](const Event& event) { return !event.is(Event::Kind::kStore, location); });
}

}  // namespace weir::testing::proofs
