#include "src/gc/observer.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

#include "weir/detail/message.h"

std::string_view weir::name_of(Phase phase) {
  static constexpr std::array<std::string_view, 14> kNames = {
      "young",    "mixed",   "full", "remark", "pacing",  "roots",           "cards",
      "evacuate", "promote", "mark", "weak",   "compact", "concurrent-mark", "concurrent-sweep"};
  return kNames.at(static_cast<std::size_t>(phase));
}

namespace weir::detail {

NoUnwinding::~NoUnwinding() {
  if (std::uncaught_exceptions() == exceptions_before_) return;
  fatal("an exception left the collector's \"", name_of(phase_), "\" phase; a callback threw");
}

// A listener may remove itself or another while it is told something, so the entry stays till then.
Registration Observer::add(Listener& listener, bool watches_objects) {
  const std::scoped_lock lock(heap_lock_);
  listeners_.push_back({&listener, watches_objects});
  return Registration([this, &entry = listeners_.back()] {
    const std::scoped_lock later_lock(heap_lock_);
    entry = {};
    has_removed_ = true;
    drop_removed();
  });
}

void Observer::drop_removed() {
  if (telling_depth_ != 0 || !std::exchange(has_removed_, false)) return;
  listeners_.remove_if([](const Entry& entry) { return entry.listener == nullptr; });
}

template <class Tell>
void Observer::tell_all(Tell&& tell) {
  struct Telling {
    Observer& observer;
    ~Telling() {
      --observer.telling_depth_;
      observer.drop_removed();
    }
  } const telling{*this};
  WEIR_CHECK(heap_lock_.is_held(), "listeners are called one at a time");
  ++telling_depth_;
  for (const Entry& entry : listeners_) {
    if (entry.listener != nullptr) tell(entry);
  }
}

bool Observer::watches_objects() const {
  return std::ranges::any_of(listeners_, &Entry::watches_objects);
}

void Observer::begin(Phase phase) {
  const std::scoped_lock lock(heap_lock_);
  tell_all([&](const Entry& entry) { entry.listener->on_phase_begin(phase, Clock::now()); });
}

void Observer::end(Phase phase) {
  const std::scoped_lock lock(heap_lock_);
  tell_all([&](const Entry& entry) { entry.listener->on_phase_end(phase, Clock::now()); });
}

void Observer::report(const PauseInfo& pause) {
  const std::scoped_lock lock(heap_lock_);
  ++statistics.pauses;
  statistics.pacing_holds += pause.kind == Phase::kPacing ? 1 : 0;
  statistics.pause_total += pause.duration;
  statistics.pause_max = std::max(statistics.pause_max, pause.duration);
  tell_all([&](const Entry& entry) { entry.listener->on_pause(pause); });
  if (!log_) return;

  const auto mebibytes = [](std::uint64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  const std::string_view kind = name_of(pause.kind);
  std::array<char, 160> line{};
  std::snprintf(line.data(), line.size(), "[%.3fs] %.*s (%.*s) %.1fM->%.1fM of %.1fM, %.3f ms",
                std::chrono::duration<double>(pause.start - birth_).count(),
                static_cast<int>(kind.size()), kind.data(), static_cast<int>(pause.cause.size()),
                pause.cause.data(), mebibytes(pause.used_before_bytes),
                mebibytes(pause.used_after_bytes), mebibytes(pause.capacity_bytes),
                std::chrono::duration<double, std::milli>(pause.duration).count());
  log_(line.data());
}

void Observer::allocated(Ref object, const Type& type, std::uint64_t size_bytes) {
  const std::scoped_lock lock(heap_lock_);
  tell_all([&](const Entry& entry) {
    if (entry.watches_objects) entry.listener->on_allocate(object, type, size_bytes);
  });
}

void Observer::moved(Ref from, Ref to) {
  tell_all([&](const Entry& entry) {
    if (entry.watches_objects) entry.listener->on_move(from, to);
  });
}

void Observer::freed(Ref object) {
  tell_all([&](const Entry& entry) {
    if (entry.watches_objects) entry.listener->on_free(object);
  });
}

}  // namespace weir::detail
