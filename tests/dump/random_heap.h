// A seeded random heap with every kind of object, slot and root, and a plain model of its graph.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "tests/dump/support.h"
#include "weir/dump.h"
#include "weir/heap.h"

namespace weir::dump::test {

class RandomHeap {
 public:
  struct Plan {
    std::uint64_t seed = 0;
    RefEncoding refs = RefEncoding::kRaw;
    std::optional<RefCodec> tags = {};  // these three are as in HeapOptions
    Value cleared_weak = {};
    bool fixed_mappings = true;
    Collector collector = Collector::kThroughput;
    std::size_t object_count = 400;
    std::size_t type_count = 12;
  };

  // Nothing may collect afterwards: the model holds bare addresses.
  explicit RandomHeap(const Plan& plan);

  // With the model's names and native sizes.
  DumpStats dump(const std::filesystem::path& file, DumpFormat format);
  // What heap_lines() must give for a dump in that format, sorted.
  Lines expected_lines(DumpFormat format) const;

  // What the live objects with a tail have, which shows that a set of heaps tests it.
  enum class Trait : std::uint8_t {
    kLargeTail,  // of more than a region
    kShortened,
    kTracedAfterTail,
    kStrongInTail,
    kWeakInTail,
    kEntryWithLiveKey,
    kEntryWithDeadKey,
    kCount,
  };
  std::set<Trait> live_traits() const;

 private:
  static constexpr std::size_t kNobody = SIZE_MAX;

  struct Link {
    std::string label = {};  // of its field
    std::size_t target = kNobody;
    bool is_weak = false;
    std::size_t key = kNobody;  // for an ephemeron's value
    // Its place among the slots that follow the named ones.
    std::optional<std::uint64_t> number = {};
  };
  struct Object {
    const Type* type = nullptr;
    std::uint64_t size_bytes = 0;
    std::uint64_t rawheap_bytes = 0;
    std::string name;
    std::uint64_t native_bytes = 0;
    std::vector<Link> links;
    std::set<Trait> traits;
  };
  // Slots in native memory, which a trace callback reports.
  using NativeSlots = std::vector<Value>;

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }
  Ref ref_of(std::size_t object) const { return mutator_.unbox(values_[object]); }
  std::uint64_t rawheap_bytes_of(Ref object) const;
  std::uint64_t length_of(std::size_t index) const;  // 0 if it has none
  std::uint64_t count_element_slots(std::size_t index) const;
  static std::string label_of(const Link& link, bool is_weak, DumpFormat format);

  void define_types(std::size_t count);
  void define_tail_types();
  void allocate_object(std::size_t index);
  Ref allocate_special(std::size_t index);
  Ref allocate_with_tail();
  void shorten_object(std::size_t index);
  Value draw_value(std::size_t owner, Link link, SlotKind kind);
  void fill_object(std::size_t index);
  void fill_fields(std::size_t index, std::span<const NamedField> fields,
                   std::optional<std::uint64_t> element);
  void fill_native_slots(std::size_t index);
  void measure_object(std::size_t index);
  std::uint64_t draw_decoy();
  void add_roots();
  std::vector<bool> find_live() const;

  std::mt19937_64 random_;
  Heap heap_;
  Mutator mutator_{heap_, "main"};
  std::vector<const Type*> instance_types_;
  std::vector<const Type*> tail_types_;
  const Type* bytes_ = nullptr;
  const Type* table_ = nullptr;
  const Type* text_ = nullptr;

  std::vector<Object> objects_;
  std::vector<Value> values_;  // roots only while the heap is built
  std::deque<NativeSlots> native_slots_;
  std::map<Ref, std::size_t> indexes_;

  std::vector<std::pair<std::string, std::size_t>> roots_;  // by group
  std::vector<Root> globals_;
  HandleScope handles_{mutator_};
  ShadowFrame<1> shadow_{mutator_};
  std::vector<Value> range_;
  Registration range_registration_;
};

}  // namespace weir::dump::test
