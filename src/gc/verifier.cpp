#include "src/gc/verifier.h"

#include <unordered_map>
#include <unordered_set>

#include "src/heap/runtime.h"
#include "src/object/edges.h"
#include "weir/detail/message.h"

namespace weir::detail {

class Verifier::Run {
 public:
  Run(const Verifier& verifier, bool is_marking)
      : runtime_(verifier.runtime_),
        space_(runtime_.space),
        model_(runtime_.model),
        marking_(verifier.marking_),
        remembered_(verifier.remembered_),
        checks_remembered_sets_(remembered_.is_active() && !is_marking),
        starts_(verifier.starts_, space_.range()) {}

  std::optional<std::string> find_fault() {
    const std::vector<Region*> regions = space_.used_regions();
    for (const Region* region : regions) check_headers(*region);
    check_roots();
    for (const Region* region : regions) check_slots(*region);
    for (const Region* region : regions) {
      if (region->has_starts()) starts_.clear(region->used());
    }
    return fault_;
  }

 private:
  std::string describe(Ref object) const {
    return concat(space_.is_young(object) ? "young " : "old ", model_.record(object).type->name(),
                  " at ", hex(object.address().bits()));
  }

  static std::string describe(const Type& type, const Edge& edge) {
    if (edge.kind == Edge::Kind::kElement) return concat(type.name(), " element ", edge.index);
    if (edge.kind == Edge::Kind::kTraced) return concat(type.name(), " traced slot ", edge.index);
    return concat(type.name(), ".", edge.name);
  }

  // Objects must lie end to end, each with a type.
  void check_headers(const Region& region) {
    if (!region.has_starts()) return;
    Ref previous;
    for (Address at = region.bottom; at < region.top && !fault_;) {
      const Header header = Header::of(Ref(at));
      const bool has_type = header.type_id() != 0 && header.type_id() < runtime_.types.id_limit();
      const std::uint64_t size_bytes = has_type ? model_.size(Ref(at)) : 0;
      const Address limit = region.is_large() ? space_.range().end : region.top;
      if (size_bytes == 0 || size_bytes > limit - at || header.is_reached()) {
        fault_ = concat("the object at ", hex(at.bits()), " has the header ", hex(header.bits()),
                        " or a length that is impossible; a write overran ",
                        previous ? "the " + describe(previous) : "the object before it",
                        ", or a size_of callback is wrong");
      } else if (!is_filler(header)) {
        starts_.mark(at, kWordBytes, false);
        previous = Ref(at);
      }
      at += size_bytes;
    }
  }

  // Says what is wrong with a reference, if anything is.
  std::optional<std::string> check_target(Ref target) const {
    const Address at = target.address();
    if (!space_.range().contains(at) || at.bits() % kWordBytes != 0 || !starts_.is_marked(at)) {
      return concat("holds ", hex(at.bits()),
                    ", which is no object; a reference was kept across a safepoint outside a root, "
                    "or an earlier store missed its barrier");
    }
    if (!marking_.is_dead(target)) return std::nullopt;
    return concat("refers to the ", describe(target),
                  ", which marking has missed; a store or weak load lacks the SATB pre-barrier");
  }

  void check_roots() {
    if (fault_) return;
    const std::span<const Slot> slots = runtime_.roots.gather();
    for (std::size_t i = 0; i < slots.size() && !fault_; ++i) {
      if (const auto wrong = check_target(model_.target(slots[i]))) {
        fault_ = concat("a root in \"", runtime_.roots.group_of(i).name(), "\" ", *wrong);
      }
    }
  }

  void check_slots(const Region& region) {
    if (fault_ || !region.has_starts()) return;
    model_.walk(region.used(), [&](Ref object, std::uint64_t, const Shape& shape) {
      if (fault_ || marking_.is_dead(object)) return;
      for_each_edge(model_, object, [&](const Edge& edge) {
        if (fault_) return;
        std::optional<std::string> wrong = check_target(edge.target);
        if (!wrong && region.generation == Generation::kOld) {
          const bool is_owned = edge.kind == Edge::Kind::kTraced;
          wrong = check_card(is_owned ? object.address() : edge.slot.address, edge.target);
        }
        if (!wrong) return;
        fault_ = concat(describe(*shape.record->type, edge), ", in the ", describe(object), ", ",
                        *wrong);
      });
    });
  }

  // The card and remembered-set invariants.
  std::optional<std::string> check_card(Address place, Ref target) {
    const bool is_young = space_.is_young(target);
    if (!is_young && !must_be_remembered(place, target)) return {};
    const CardTable& cards = space_.cards();
    const bool is_dirty = cards.is_dirty(place);
    const Address bottom = space_.region_of(place).bottom;
    if (is_dirty && (!cards.is_queued() || cards.queued_span(bottom).contains(place))) return {};
    if (!is_young && is_remembered(place, target)) return {};
    return concat("refers to the ", describe(target), ", but its card is ",
                  is_dirty ? "not queued" : "clean", "; the store missed its post-barrier");
  }

  bool must_be_remembered(Address place, Ref target) const {
    if (!checks_remembered_sets_ || !remembered_.wants(place, target)) return false;
    return remembered_.large_arrays == RememberedSets::LargeArrays::kCovered ||
           !space_.region_of(place).holds_large_array(model_);
  }

  bool is_remembered(Address place, Ref target) {
    const Region& region = space_.region_of(target.address());
    const auto [entry, is_new] = sets_.try_emplace(region.index);
    std::unordered_set<std::uint64_t>& set = entry->second;
    if (is_new) {
      remembered_.for_each_card(region,
                                [&](Address card) { set.insert(card.bits() >> kCardShift); });
    }
    return set.contains(place.bits() >> kCardShift);
  }

  Runtime& runtime_;
  Space& space_;
  const ObjectModel& model_;
  const Marking& marking_;
  const RememberedSets& remembered_;
  bool checks_remembered_sets_;
  MarkBitmap starts_;
  std::unordered_map<std::uint32_t, std::unordered_set<std::uint64_t>> sets_;
  std::optional<std::string> fault_;
};

std::optional<std::string> Verifier::find_fault(bool is_marking) {
  if (!starts_) starts_ = MarkBitmap::map(runtime_.space.range());
  runtime_.make_walkable();
  return Run(*this, is_marking).find_fault();
}

void Verifier::check(std::string_view when, bool is_marking) {
  if (!runtime_.options.verify) return;
  if (const auto fault = find_fault(is_marking)) fatal("heap verifier, ", when, ": ", *fault);
}

}  // namespace weir::detail
