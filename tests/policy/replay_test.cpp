// Replays the decisions that the first release made in five runs.
//
// A recording's first line has the options. Each other line is an event: its name, the heap's
// capacity and occupied bytes, its arguments and, if it is a question, "->" and the answer.
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "src/gc/low_pause/low_pause_policy.h"
#include "src/gc/throughput/throughput_policy.h"

namespace weir::detail {
namespace {

using Numbers = std::vector<std::uint64_t>;

struct Event {
  std::string name;
  Occupancy heap;
  Numbers in;
  Numbers answer;
};

Numbers numbers_in(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::uint64_t>(stream), {}};
}

struct Recording {
  explicit Recording(const std::string& name) {
    std::ifstream file(std::string(WEIR_RECORDINGS) + "/" + name + ".txt");
    std::string word;
    std::int64_t target_us = 0;
    int tenure_age = 0;
    file >> word >> options.max_bytes >> options.min_bytes >> options.region_bytes >>
        options.young_bytes >> options.workers >> target_us >> tenure_age >>
        options.stress.promote_every >> options.stress.always_move >> cache_share_bytes;
    options.pause_target = std::chrono::microseconds(target_us);
    if (tenure_age >= 0) options.tenure_age = tenure_age;

    Occupancy heap{options.region_bytes, options.min_bytes, options.max_bytes};
    for (std::string rest;
         file >> word >> heap.capacity_bytes >> heap.occupied_bytes && getline(file, rest);) {
      const std::size_t arrow = rest.find("->");
      events.push_back(
          {word, heap, numbers_in(rest.substr(0, arrow)),
           arrow == std::string::npos ? Numbers() : numbers_in(rest.substr(arrow + 2))});
    }
  }

  HeapOptions options;
  std::uint64_t cache_share_bytes = 0;
  std::vector<Event> events;
};

// Each of these tells the policy of an event, or gives its answer to a question.
template <class Policy>
Numbers apply_shared(Policy& policy, const Event& event) {
  const auto& [name, heap, in, answer] = event;
  History& history = policy.history;
  if (name == "plan_young") {
    const YoungPlan plan =
        policy.plan_young(in[0] != 0 ? Tracing::kOptional : Tracing::kRequired, in[1], heap);
    return {plan.promotes_in_bulk, plan.tenure_age, plan.workers};
  }
  if (name == "resize") {
    policy.learn_live_size(in[0], heap);
    return {capacity_for(in[0], in[1], heap)};
  }
  if (name == "external_wants_young") return {external_wants_young(in[0], history.external)};
  if (name == "external_wants_old")
    return {external_wants_old(in[0], history.external, history.live_bytes)};

  if (name == "young") {
    policy.learn(
        {in[0] != 0, in[1] != 0, in[2], in[3], in[4], in[5], std::chrono::nanoseconds(in[6])});
  } else if (name == "full") {
    history.survival = after_full(history.survival, {in[0], in[1]});
  } else if (name == "external") {
    history.external.after_any_bytes = in[0];
  } else if (name == "live_external") {
    history.external.live_bytes = in[0];
  } else {
    ADD_FAILURE() << "no such event: " << name;
  }
  return {};
}

Numbers apply_event(ThroughputPolicy& policy, const Event& event) {
  if (event.name == "young_budget") return {policy.young_budget_bytes(event.heap)};
  if (event.name == "wants_full") return {policy.wants_full(event.heap)};
  return apply_shared(policy, event);
}

Numbers apply_event(LowPausePolicy& policy, const Event& event) {
  const auto& [name, heap, in, answer] = event;
  const std::chrono::microseconds target = policy.options.pause_target;
  if (name == "young_budget") return {policy.young_budget_bytes(in[0] != 0, heap)};
  if (name == "promoted_between_mixed") return {policy.promoted_between_mixed_bytes(heap)};
  if (name == "old_work_budget") return {old_work_budget(policy.costs, target, in[0] != 0, in[1])};
  if (name == "mixed_can_wait") return {policy.can_mixed_wait(heap)};
  if (name == "wants_marking") return {is_cycle_due(in[0], policy.cycles, policy.history, heap)};
  if (name == "grow") return {grown_capacity(in[0], heap)};
  if (name == "pacing_delay") {
    const auto delay =
        pacing_delay({in[0], in[1], in[2]}, policy.cycles, policy.history, heap, target);
    return {static_cast<std::uint64_t>(delay.count())};
  }

  if (name == "paused") {
    policy.learn_pause(Clock::time_point(std::chrono::nanoseconds(in[0])),
                       Clock::time_point(std::chrono::nanoseconds(in[1])));
  } else if (name == "marking_began") {
    policy.cycles.occupied_at_start_bytes = heap.occupied_bytes;
  } else if (name == "marking_ended") {
    policy.cycles = after_marking(policy.cycles, heap);
  } else {
    return apply_shared(policy, event);
  }
  return {};
}

template <class Policy>
void replay(const std::string& name) {
  const Recording recording(name);
  ASSERT_GT(recording.events.size(), 100);
  Policy policy{recording.options, recording.cache_share_bytes};
  int line = 1;
  for (const Event& event : recording.events) {
    ++line;
    ASSERT_EQ(apply_event(policy, event), event.answer)
        << name << ".txt:" << line << ": " << event.name;
  }
}

TEST(Replay, ThroughputByDefault) { replay<ThroughputPolicy>("throughput-default"); }
TEST(Replay, ThroughputInACrampedHeap) { replay<ThroughputPolicy>("throughput-cramped"); }
TEST(Replay, ThroughputWithAFixedYoungGeneration) { replay<ThroughputPolicy>("throughput-fixed"); }
TEST(Replay, LowPauseByDefault) { replay<LowPausePolicy>("low-pause-default"); }
TEST(Replay, LowPauseInACrampedHeap) { replay<LowPausePolicy>("low-pause-cramped"); }

}  // namespace
}  // namespace weir::detail
