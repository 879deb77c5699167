#include "src/gc/parts/verifier.h"

#include "src/object/slot_walk.h"
#include "weir/detail/message.h"

namespace weir::detail {

class Verifier::Run {
 public:
  explicit Run(const Verifier& verifier)
      : space_(verifier.space_),
        model_(verifier.model_),
        types_(verifier.types_),
        roots_(verifier.roots_),
        owned_code_(verifier.weak_tables_.owned_code),
        weak_cells_(verifier.weak_tables_.weak_cells),
        marker_(verifier.marker_),
        remembered_(verifier.remembered_),

        starts_(*verifier.starts_) {}

  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {
    space_.for_each_used([this](const Region& region) {
      if (region.has_starts()) starts_.clear(region.used());
    });
  }

  std::optional<std::string> find_fault(Pause& pause) {
    space_.for_each_used([this](const Region& region) { check_headers(region); });
    check_roots(pause);
    disown_unused_handles(pause);
    check_code();
    roots_.stacks.live().for_each_placed(
        Extent::kAll, [this](const StackRecord& stack, Home home) { check_stack(stack, home); });
    space_.for_each_used([this](const Region& region) { check_slots(region); });
    return fault_;
  }

 private:
  bool is_stack(Ref object) const { return model_.record(object).role == TypeRecord::Role::kStack; }

  std::string describe(Ref object) const {
    return concat(space_.is_young(object) ? "young " : "old ", model_.record(object).type->name(),
                  " at ", hex(object.address().bits()));
  }

  // `traced_before` slots have been reported by the object's callback.
  std::string describe(Ref object, const ObjectSlot& found, std::uint64_t traced_before) const {
    const Type& type = *model_.record(object).type;
    if (is_stack(object)) {
      return concat("slot ", traced_before, " of the suspended stack of \"",
                    StackObject(object).record().load()->name(), "\"");
    }
    if (found.role == ObjectSlot::Role::kTraced)
      return concat(type.name(), " traced slot ", traced_before);
    for (const auto& [name, field] : type.fields()) {
      if (ObjectModel::slot(object, field) == found.slot) return concat(type.name(), ".", name);
    }
    const std::uint64_t offset = found.slot.address - model_.elements(object).begin;
    const std::uint64_t index = offset / model_.shape(object).element_bytes;
    for (const auto& [name, field] : type.tail_fields()) {
      const TailField tail{field, type.info().tail.element_bytes};
      if (Interpreter::element_address(object, tail, index) == found.slot.address)
        return concat(type.name(), ".", name, "[", index, "]");
    }
    return concat(type.name(), " element ", index);
  }

  // Objects must lie end to end, each with a type.
  void check_headers(const Region& region) {
    if (!region.has_starts()) return;
    Ref previous;
    for (Address at = region.first; at < region.top && !fault_;) {
      const Header header = Header::of(Ref(at));
      const bool has_type = header.type_id() != 0 && header.type_id() < types_.id_limit();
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
      // A dropped page may be given back at any time.
      if (!fault_)
        check_pages(
            {at, at + (is_filler(header) ? std::min(size_bytes, kFillerHeaderBytes) : size_bytes)});
      at += size_bytes;
    }
  }

  void check_pages(Span used) {
    if (!space_.is_by_page() || space_.pages().cost_bytes(used) == 0) return;
    fault_ =
        concat("the object at ", hex(used.begin.bits()),
               " lies on a page that the heap has given up; a write overran the object before it");
  }

  // Says what is wrong with a reference, if anything is.
  std::optional<std::string> check_target(Ref target) const {
    const Address at = target.address();
    if (!space_.range().contains(at) || at.bits() % kWordBytes != 0 || !starts_.is_marked(at)) {
      return concat("holds ", hex(at.bits()),
                    ", which is no object; a reference was kept across a safepoint outside a root, "
                    "or an earlier store missed its barrier");
    }
    if (!marker_.is_dead(target)) return std::nullopt;
    return concat("refers to the ", describe(target),
                  ", which marking has missed; a store or weak load lacks the SATB pre-barrier");
  }

  void check_roots(Pause& pause) {
    if (fault_) return;
    roots_.for_each(pause, [this](const RootGroup& group, Slot, Ref object) {
      if (fault_) return;
      if (const auto wrong = check_target(object))
        fault_ = concat("a root in \"", group.name(), "\" ", *wrong);
    });
  }

  // So that a Handle which has outlived its scope aborts, rather than give a stale reference.
  void disown_unused_handles(Pause& pause) {
    const auto disown = [](StackRecord& stack) { stack.handles.disown_unused(stack.scopes()); };
    for (ThreadRecord& thread : pause.threads()) disown(thread.own_stack);
    roots_.stacks.live().for_each(disown);
  }

  void check_code() {
    roots_.constants.for_each(0,
                              [this](const ConstantTable& table) { check_weak_constants(table); });
    owned_code_.live().for_each_placed(
        Extent::kAll, [this](const OwnedCode& code, Home home) { check_owner(code, home); });
  }

  // This and a stack stay listed for a while after a concurrent marking has found them dead.
  void check_owner(const OwnedCode& code, Home home) {
    if (fault_ || marker_.is_dead(code.object)) return;
    std::optional<std::string> wrong = check_target(code.object);
    if (!wrong && OwnedCode::find(model_, code.object) != &code)
      wrong = concat("is the ", describe(code.object), ", whose field was overwritten");
    if (!wrong && !is_watched_from(home, space_, code.object))
      wrong = "is listed under another region";
    if (wrong) fault_ = concat("the owner of the code at ", hex(code.start.bits()), " ", *wrong);
    if (code.constants) check_weak_constants(*code.constants);
  }

  void check_stack(const StackRecord& stack, Home home) {
    if (fault_ || marker_.is_dead(stack.object)) return;
    std::optional<std::string> wrong = check_target(stack.object);
    if (!wrong && (!is_stack(stack.object) || StackObject(stack.object).record().load() != &stack))
      wrong = concat("is the ", describe(stack.object), ", whose field was overwritten");
    if (!wrong && !is_watched_from(home, space_, stack.object))
      wrong = "is listed under another region";
    if (wrong) fault_ = concat("the object of the stack of \"", stack.name(), "\" ", *wrong);
  }

  // A slot that has changed with no touch may have a card that is dirty only for a neighbour's
  // sake.
  std::optional<std::string> check_stack_slot(Ref object, Ref target) {
    const bool is_skipped = StackObject(object).is_settled().load() && space_.is_young(target);
    if (!is_skipped && !check_card(object.address(), target)) return {};
    return concat("refers to the ", describe(target),
                  ", but was written while the stack was suspended, without Stack::touch");
  }

  void check_weak_constants(const ConstantTable& table) {
    for (const WeakCell& cell : table.weak_cells()) {
      const Ref target = model_.codec().unbox(cell.value);
      if (!target || fault_) continue;
      std::optional<std::string> wrong = check_target(target);
      if (!wrong && !weak_cells_.is_ready_for(cell, target))
        wrong = concat("refers to the ", describe(target), ", but was not written by store_weak");
      if (wrong) fault_ = concat("a weak constant ", *wrong);
    }
  }

  void check_slots(const Region& region) {
    if (fault_ || !region.has_starts()) return;
    const bool is_old = space_.state(region) == RegionState::kOld;
    model_.walk_objects(region.used(), [&](Ref object, std::uint64_t, const Shape&) {
      if (fault_ || marker_.is_off_limits(object)) return;
      std::uint64_t traced = 0;
      for_each_slot(model_, object, [&](const ObjectSlot& found) {
        if (const Ref target = model_.target(found.slot); target && !fault_) {
          std::optional<std::string> wrong = check_target(target);
          if (!wrong && is_old)
            wrong = is_stack(object) ? check_stack_slot(object, target)
                                     : check_card(found.place, target);
          if (wrong)
            fault_ = concat(describe(object, found, traced), ", in the ", describe(object), ", ",
                            *wrong);
        }
        traced += found.role == ObjectSlot::Role::kTraced ? 1 : 0;
      });
    });
  }

  // The card and rank invariants.
  std::optional<std::string> check_card(Address place, Ref target) {
    if (!space_.is_young(target) && remembered_.is_remembered(place, target)) return {};
    const CardTable& cards = space_.cards();
    const bool is_dirty = cards.is_dirty(place);
    const Address bottom = space_.region_of(place).bottom;
    if (is_dirty && (!cards.is_queued() || cards.queued_span(bottom).contains(place))) return {};
    return concat("refers to the ", describe(target), ", but its card is ",
                  is_dirty ? "not queued" : "clean", "; the store missed its post-barrier");
  }

  Space& space_;
  const ObjectModel& model_;
  const TypeTable& types_;
  RootSet& roots_;
  const OwnedCodeLists& owned_code_;
  const WeakCells& weak_cells_;
  const Marker& marker_;
  const RememberedCards& remembered_;

  MarkBitmap starts_;
  std::optional<std::string> fault_;
};

std::optional<std::string> Verifier::find_fault(Pause& pause) {
  if (!starts_) starts_.emplace(space_.reservation());
  return Run(*this).find_fault(pause);
}

}  // namespace weir::detail
