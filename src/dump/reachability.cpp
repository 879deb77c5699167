#include "src/dump/reachability.h"

#include <array>
#include <map>

#include "src/dump/ticker.h"

namespace weir::dump {
namespace {

ObjectSet empty_set_for(const HeapView& view) {
  return {view.heap().config()->heap_base, view.heap().config()->heap_bytes};
}

class Marker {
 public:
  Marker(const HeapView& view, const DumpProgress& progress)
      : view_(view),
        found_{.objects = empty_set_for(view),
               .counts_by_type = std::vector<std::uint64_t>(view.shapes().size())},
        overflow_(empty_set_for(view)),
        ticker_(progress, "marking", 0) {
    stack_.reserve(kStackEntries);
  }

  Reachable run() {
    mark_roots();
    drain();
    if (has_skipped_values_) mark_ephemeron_values();
    found_.object_count = found_.objects.number_objects();
    return std::move(found_);
  }

 private:
  static constexpr std::size_t kStackEntries = 1 << 14;
  static constexpr std::size_t kPrefetchDepth = 8;

  void mark_roots() {
    std::vector<RootGroup>& groups = found_.root_groups;
    view_.inspector().for_each_root([&](std::string_view group, Ref object) {
      if (groups.empty() || groups.back().name != group) groups.push_back({std::string(group)});
      ++groups.back().count;
      ++found_.root_count;
      mark(object);
    });
  }

  // What does not fit on the stack waits in a bitmap, so each object is still scanned once.
  void mark(Ref object) {
    if (!found_.objects.covers(object)) [[unlikely]] {
      HeapView::fail_not_an_object(object);
    }
    if (!found_.objects.insert(object)) return;
    if (stack_.size() < kStackEntries) [[likely]] {
      stack_.push_back(object);
    } else {
      overflow_.insert(object);
    }
  }

  void drain() {
    drain_stack();
    overflow_.consume([this](Ref object) {
      stack_.push_back(object);
      drain_stack();
    });
  }

  // Objects wait in a short queue while their memory is fetched.
  void drain_stack() {
    std::array<Ref, kPrefetchDepth> queue;
    std::size_t head = 0;
    std::size_t tail = 0;
    while (!stack_.empty() || head != tail) {
      for (; !stack_.empty() && tail - head < kPrefetchDepth; stack_.pop_back()) {
        __builtin_prefetch(stack_.back().address().as<char>());
        queue[tail++ % kPrefetchDepth] = stack_.back();
      }
      scan(queue[head++ % kPrefetchDepth]);
    }
  }

  void scan(Ref object) {
    const Shape& shape = view_.shape_of(object);
    ++found_.counts_by_type[shape.id];
    found_.size_bytes += view_.size_of(object, shape);
    ticker_.reach(scanned_count_++);

    view_.for_each_reference(object, shape, [&](std::uint64_t slot, Ref target, Strength strength) {
      if (strength == Strength::kStrong) [[likely]] {
        mark(target);
      } else if (strength == Strength::kWhileKeyLives) {
        mark_value(view_.key_of(object, shape, slot), target);
      }
    });
    if (!values_by_key_.empty()) [[unlikely]] {
      const auto [first, last] = values_by_key_.equal_range(object);
      for (auto entry = first; entry != last; ++entry) mark(entry->second);
    }
  }

  void mark_value(Ref key, Ref value) {
    if (!key || found_.objects.contains(key)) {
      mark(value);
    } else if (has_drained_once_) {
      values_by_key_.emplace(key, value);
    } else {
      has_skipped_values_ = true;
    }
  }

  // Most keys that live are marked by now, so few values need an entry in the table.
  void mark_ephemeron_values() {
    has_drained_once_ = true;
    found_.objects.for_each([&](Ref object) {
      const Shape& shape = view_.shape_of(object);
      if (!shape.has_ephemerons) return;
      view_.for_each_reference(object, shape,
                               [&](std::uint64_t slot, Ref target, Strength strength) {
                                 if (strength == Strength::kWhileKeyLives)
                                   mark_value(view_.key_of(object, shape, slot), target);
                               });
    });
    drain();
  }

  const HeapView& view_;
  Reachable found_;
  std::vector<Ref> stack_;
  ObjectSet overflow_;
  Ticker ticker_;
  std::uint64_t scanned_count_ = 0;

  bool has_skipped_values_ = false;
  bool has_drained_once_ = false;
  std::multimap<Ref, Ref> values_by_key_;  // of ephemerons whose keys are not marked yet
};

}  // namespace

Reachable find_reachable(const HeapView& view, const DumpProgress& progress) {
  return Marker(view, progress).run();
}

}  // namespace weir::dump
