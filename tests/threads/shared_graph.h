// A graph that many threads change at once, with laws that show whether anything was lost.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "tests/model/function_builder.h"
#include "weir/heap.h"

namespace weir::test {

// One array holds three kinds of slot:
//
//   parcels   Each thread holds one parcel, and exchanges it for another. Whoever holds a parcel
//             replaces its leaf with one that counts one more visit. No parcel may go missing.
//   counters  A leaf each, replaced through compare-and-swap by one that counts one more visit.
//   notes     Leaves that any thread may overwrite or copy at any time.
//
// So both kinds of visit add up to the number of rounds.
class SharedGraph {
 public:
  static constexpr std::uint64_t kMaxThreads = 16;

  // `parcels` is a power of two. With a `style`, rounds run in emitted code.
  SharedGraph(Heap& heap, std::uint64_t parcels, std::optional<CodeStyle> style);

  struct Crew {
    std::uint32_t workers = 4;   // attached throughout
    std::uint32_t visitors = 2;  // attach for a few rounds, park and detach
    bool visitors_collect = true;
    // Asked between batches, by any thread.
    std::function<bool()> is_done;
  };
  // These throw std::runtime_error for the first fault that they see. The caller is not attached.
  void run(const Crew& crew);
  void audit();
  // Collects fully. Every finalizer must then have run, once.
  void audit_finalizers();

  std::uint64_t rounds() const { return rounds_; }
  std::uint64_t visits() const { return visits_; }

 private:
  static constexpr std::uint64_t kCounters = 64;
  static constexpr std::uint64_t kNotes = 256;
  static constexpr std::uint64_t kStir = 6'364'136'223'846'793'005;
  // Slots of the array, in this order; the parcels come last.
  static constexpr std::uint64_t kFirstNote = kCounters;
  static constexpr std::uint64_t kFirstCopy = kFirstNote + kNotes;
  static constexpr std::uint64_t kFirstHand = kFirstCopy + kNotes;
  static constexpr std::uint64_t kFirstParcel = kFirstHand + kMaxThreads;

  // rounds.cpp. A batch gives false if it saw a damaged object.
  bool interpret_batch(Mutator& mutator, std::uint64_t hand, std::uint64_t dice,
                       std::uint64_t rounds);
  Function emit_batch(const CodeStyle& style);
  Ref new_leaf(Mutator& mutator, std::uint64_t id, std::uint64_t visits) const;
  bool is_sound(Ref leaf) const;

  void batch(Mutator& mutator, std::uint64_t hand, std::uint64_t dice, std::uint64_t rounds);
  void use_services(Mutator& mutator, std::uint64_t hand, std::uint64_t dice);
  void intrude(std::uint64_t dice);
  void work(std::uint64_t hand, const Crew& crew);
  void visit(std::uint64_t hand, const Crew& crew);

  Heap& heap_;
  std::uint64_t parcels_;
  const Type& leaf_;
  const Type& parcel_;
  const Type& bytes_;
  const Type& box_;  // sized and traced by callbacks
  const Field id_;   // of both
  const Field seal_;
  const Field visit_count_;
  const Field content_;
  Root array_;
  Root queue_;
  std::optional<Function> code_;

  std::atomic<std::uint64_t> rounds_ = 0;
  std::atomic<std::uint64_t> visits_ = 0;
  std::atomic<std::uint64_t> finalizers_due_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace weir::test
