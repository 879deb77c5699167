#include "src/roots/ambiguous_roots.h"

#include <algorithm>
#include <optional>

#include "src/base/native_memory.h"
#include "src/roots/from_space_bounds.h"

namespace weir::detail {
namespace {

RootGroup group_of(const NativeStack& native) { return {"native stack of ", native.name}; }

}  // namespace

// Sorted, the places of a group are found by one walk from the known starts below them.
class AmbiguousRoots::Resolver {
 public:
  Resolver(AmbiguousRoots& roots, Within within)
      : space_(roots.space_),
        places_(roots.places_),
        words_(roots.words_),
        finder_(space_, roots.model_),
        within_(within) {}

  const RootWork& work() const { return work_; }

  bool matters(Address place) const {
    if (!space_.range().contains(place)) return false;
    const RegionState state = space_.state(place);
    return within_ == Within::kHeap ? state != RegionState::kFree : is_from_space(state);
  }

  // `for_each_target` takes what is to be done with each.
  template <class ForEachTarget>
  void resolve(const RootGroup& group, const ForEachTarget& for_each_target, Visit visit) {
    Ref last;
    const auto show = [&](Address place) {
      const Ref object = finder_.find(place);
      if (object && std::exchange(last, object) != object) visit(group, object);
    };
    // The object before a target counts too, since a pointer may be one past its end.
    const auto show_both = [&](Address target) {
      if (matters(target - 1)) show(target - 1);
      if (matters(target)) show(target);
    };
    places_.clear();
    for_each_target([&](Address target) {
      ++work_.ambiguous_targets;
      if ((matters(target) || matters(target - 1)) && !try_append(places_, target))
        show_both(target);
    });
    std::ranges::sort(places_);
    places_.erase(std::ranges::unique(places_).begin(), places_.end());
    for (const Address target : places_) show_both(target);
  }
  void resolve(const Range& range, Visit visit) {
    const std::uint64_t count = range.memory.size_bytes() / kWordBytes;
    work_.ambiguous_words += count;
    if (within_ == Within::kFromSpace && count >= kMinBoundedWords && !bounded_words_)
      bounded_words_.emplace(space_.range(), space_.codec(), from_space_bounds(space_));
    const AmbiguousWords& words = bounded_words_ ? *bounded_words_ : words_;
    resolve(
        {range.name}, [&](const auto& collect) { words.for_each(range.memory, collect); }, visit);
  }
  void resolve(const NativeStack& native, Visit visit) {
    native.count_work(work_);
    resolve(group_of(native), [&](const auto& collect) { native.for_each(collect); }, visit);
  }

 private:
  Space& space_;
  std::vector<Address>& places_;
  const AmbiguousWords& words_;
  std::optional<AmbiguousWords> bounded_words_;
  ObjectFinder finder_;
  Within within_;
  RootWork work_;
};

void AmbiguousRoots::for_each_of_ranges_and_threads(Pause& pause, Resolver& resolver, Visit visit) {
  for (const Range& range : ranges) resolver.resolve(range, visit);
  for (const ThreadRecord& thread : pause.threads()) {
    if (!thread.own_stack.native) continue;
    resolver.resolve(*thread.own_stack.native, visit);
    if (!thread.own_stack.is_running()) resolver.resolve(*thread.current_stack().native, visit);
  }
}

void AmbiguousRoots::for_each_suspended(FunctionRef<void(NativeStack&)> visit) const {
  if (!stacks_.has_captures()) return;
  stacks_.live().for_each([&](StackRecord& stack) {
    if (!stack.is_running()) visit(*stack.native);
  });
}

void AmbiguousRoots::for_each(Pause& pause, Visit visit) {
  Resolver resolver(*this, Within::kHeap);
  for_each_of_ranges_and_threads(pause, resolver, visit);
  for_each_suspended([&](const NativeStack& native) { resolver.resolve(native, visit); });
}

RootWork AmbiguousRoots::for_each_pinned(Pause& pause, Within within, Ages ages, Visit visit) {
  Resolver resolver(*this, within);
  for_each_of_ranges_and_threads(pause, resolver, visit);

  // What a stack really refers to never moves, so once none of that is young, none ever will be.
  const auto pin_for = [&](NativeStack& native) {
    bool has_any = false;
    const auto show = [&](const RootGroup& group, Ref object) {
      has_any = true;
      visit(group, object);
    };
    resolver.resolve(native, show);
    for (const Ref object : native.held()) {
      if (resolver.matters(object.address())) show(group_of(native), object);
    }
    return has_any;
  };
  ages == Ages::kYoung ? stacks_.sift_recent_captures(pin_for)
                       : for_each_suspended([&](NativeStack& native) { pin_for(native); });
  return resolver.work();
}

void AmbiguousRoots::replace_places(Pause& /*pause*/) {
  Resolver resolver(*this, Within::kHeap);
  for_each_suspended([&](NativeStack& native) {
    if (!native.has_places()) return;
    std::vector<Ref> objects;
    bool is_complete = true;
    resolver.resolve(native, [&](const RootGroup&, Ref object) {
      is_complete = is_complete && try_append(objects, object);
    });
    if (is_complete) native.replace_with(std::move(objects));
  });
}

}  // namespace weir::detail
