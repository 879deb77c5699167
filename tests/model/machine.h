// Runs a program on a heap and on a model of it, and compares the two after every pause.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "tests/model/objects.h"
#include "tests/model/path.h"
#include "tests/model/scenario.h"
#include "tests/model/words.h"
#include "weir/detail/message.h"

namespace weir::test {

class Mismatch : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// How often the rare things happened, which shows that a set of programs tests them.
struct Coverage {
  Statistics heap;
  std::uint64_t weak_slots_cleared = 0;
  std::uint64_t weak_constants_cleared = 0;
  std::uint64_t code_objects_freed = 0;
  std::uint64_t ephemerons_cleared = 0;
  std::uint64_t weak_refs_polled = 0;
  std::uint64_t finalizers_run = 0;
  std::uint64_t steps_while_marking = 0;
  std::uint64_t exact_audits = 0;

  std::uint64_t held_only_by_words = 0;  // objects, summed over the audits
  std::uint64_t kept_by_stale_words = 0;
  std::uint64_t objects_found = 0;

  std::uint64_t pinned_regions_cleared = 0;  // compactions that moved a pinned object's neighbour
  std::uint64_t mixed_pauses_by_page = 0;
  std::uint64_t sweeps_by_page = 0;

  // Of the shapes that have a length. A large object has more than one region.
  struct OfShape {
    std::uint64_t elements_loaded = 0;
    std::uint64_t elements_stored = 0;
    std::uint64_t elements_cleared = 0;
    std::uint64_t cloned = 0;
    std::uint64_t shortened = 0;
    std::uint64_t large_shortened = 0;
    std::uint64_t old_shortened_while_marking = 0;
    std::uint64_t old_shortened_while_sweeping = 0;
    std::uint64_t large_shortened_in_a_cycle = 0;
  };
  std::map<Shape, OfShape> shapes;
};

inline constexpr std::uint64_t kLitterLength = 60;

class Machine {
 public:
  // Attaches the calling thread to a heap of its own.
  Machine(const Scenario& scenario, Mode mode);

  // Throws a Mismatch that names the step and the object at fault.
  void run(const Program& program);
  std::vector<Cell> strong_form() const { return objects_.strong_form(); }
  Coverage coverage() const;

 private:
  // What the machine has seen of an object, beyond the model.
  struct Notes {
    Ref fixed_address;  // while it must not move
    std::uint32_t hash = 0;
    std::uint64_t enqueued_at_audit = 0;  // 0 unless it waits in a queue
    bool was_unreachable = false;
    bool must_be_finalized = false;
  };

  struct Enqueued {
    Id weak;
    Id queue;
  };

  struct Located {
    Id id = kNoObject;
    Ref object;
  };

  static void require(bool holds, const auto&... pieces) {
    if (!holds) throw Mismatch(detail::concat(pieces...));
  }

  // machine.cpp
  void execute(const Step& step);
  void allocate(const Step& step);
  Ref allocate_plain(const Step& step, Value& carried);
  void place_new(Ref object, const Step& step);
  void store(Place place, Cell cell, Write write, Facts facts = {});
  Value load(Place place);
  Facts true_facts(Place place, Cell cell) const;
  void use_object(const Step& step);
  void load_weak(const Step& step);
  void poll_queue(const Step& step);
  void finalize(Id id, Ref object);
  void run_finalizers(Place place);
  void put_in_limbo(Place place, Cell cell);
  void use_heap(const Step& step);
  void collect_fully(const Step& step);
  void take_ballast(std::uint32_t thinning);
  void drop_ballast();
  HeapOptions dropping_ballast(HeapOptions options);
  void plant(const Step& step);
  Address stale_address(Random& random) const;
  bool charge_by_page();
  std::vector<Located> neighbours_of_pins() const;

  // tails.cpp
  void shorten(const Step& step);
  void step_sweeping(std::uint32_t steps);

  // audit.cpp
  void audit_if_paused();
  void audit(bool is_exact);
  std::vector<Id> living(bool (*predicate)(const Object&)) const;
  std::vector<bool> reach_generously(bool (*is_root)(const Object&)) const;
  std::vector<Enqueued> follow_queues();
  void follow_weak_slots(Id id, const std::vector<bool>& strong);
  void require_promptness(const std::vector<bool>& strong);
  void compare(Id id);
  std::uint64_t count_ballast() const;
  void audit_liveness();
  void audit_words();
  void audit_found(Address address);
  std::vector<Id> touched_by_words() const;
  bool may_be_unmodelled(Ref object) const;

  const Scenario scenario_;
  Heap heap_;
  Mutator mutator_;
  std::optional<Census> census_;
  Registration census_registration_;
  Graph graph_;
  Objects objects_;
  std::unique_ptr<Path> path_;
  // A list of nodes, each with an array of bytes. It is dropped when the program needs the room.
  Root ballast_;
  bool is_taking_ballast_ = false;
  std::optional<Words> words_;
  std::array<Located, kWordCount> planted_{};

  std::vector<Notes> notes_;
  std::vector<Id> alive_;       // as of the last audit, and all newer objects
  std::vector<Id> fed_queues_;  // in this step
  Place finalizers_place_;
  std::uint64_t pauses_ = 0;
  std::uint64_t audits_ = 0;
  Coverage coverage_;
};

}  // namespace weir::test
